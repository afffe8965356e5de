// A mask as kernels see it: rows of 32-bit words, an even number of them.

typedef struct {
    GLOBAL const u32* words;
    u32 width, height, stride;
    // All ones to see the complement, or else zero.
    u32 invert;
} Mask;

DEVICE Mask view_mask(GLOBAL const u32* words, u32 width, u32 height, u32 invert) {
    Mask mask = {words, width, height, (width + 63) / 64 * 2, invert};
    return mask;
}

// The bits of a column of words that stand for pixels.
DEVICE u32 real_bits(Mask mask, u32 column) {
    if (column < mask.width / 32) return ~0u;
    return column == mask.width / 32 ? (1u << mask.width % 32) - 1 : 0;
}

DEVICE bool has_word(Mask mask, u32 column, u32 y) {
    return column < mask.stride && y < mask.height;
}

// Zero outside the image, which is also where a coordinate that wrapped below zero lies.
DEVICE u32 word_at(Mask mask, u32 column, u32 y) {
    if (!has_word(mask, column, y)) return 0;
    return (mask.words[y * mask.stride + column] ^ mask.invert) & real_bits(mask, column);
}
