// A word with 16 pixels on each side of it.
DEVICE u64 window_at(Mask mask, u32 column, u32 y) {
    return word_at(mask, column - 1, y) >> 16 | (u64)word_at(mask, column, y) << 16 |
           (u64)word_at(mask, column + 1, y) << 48;
}

// Dilates by a disk or, with `invert`, erodes. A thread for each word.
KERNEL void dilate(GLOBAL const u32* RESTRICT words, u32 width, u32 height, u32 invert, u32 radius,
                   GLOBAL u32* RESTRICT dilated) {
    Mask mask = view_mask(words, width, height, invert);
    u32 column = global_x(), y = global_y(), half_width = radius;
    if (!has_word(mask, column, y)) return;
    u64 window = 0;
    for (u32 dy = 0; dy <= radius; dy++) {
        for (; half_width * half_width + dy * dy > radius * radius; half_width--) {
            window |= window << 1 | window >> 1;
        }
        window |= window_at(mask, column, y - dy) | window_at(mask, column, y + dy);
    }
    dilated[y * mask.stride + column] = ((u32)(window >> 16) ^ invert) & real_bits(mask, column);
}
