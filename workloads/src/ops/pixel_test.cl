// The body of a kernel that makes a mask of the pixels `i` for which `test` holds. A thread packs eight.
#define PACK_MASK(test)                                                     \
    u32 byte = global_x(), y = global_y(), bytes = (width + 63) / 64 * 8;   \
    if (byte >= bytes || y >= height) return;                               \
    u32 bits = 0;                                                           \
    UNROLL for (u32 bit = 0; bit < 8; bit++) {                              \
        u64 i = (u64)y * width + 8 * byte + bit;                            \
        if (8 * byte + bit < width && (test)) bits |= 1u << bit;            \
    }                                                                       \
    mask[(u64)y * bytes + byte] = bits;

KERNEL void unlabelled(GLOBAL const u32* RESTRICT labels, GLOBAL u8* RESTRICT mask, u32 width,
                       u32 height) {
    PACK_MASK(labels[i] == 0)
}

KERNEL void colour_ratio(GLOBAL const u8* RESTRICT colours, GLOBAL u8* RESTRICT mask, u32 width,
                         u32 height, u32 channel, u32 other, u32 ratio) {
    PACK_MASK((u32)colours[3 * i + channel] * 256 > ratio * colours[3 * i + other])
}
