// A thread turns one run into a quarter of a mask word.
KERNEL void threshold(GLOBAL const u8* RESTRICT image, GLOBAL u16* RESTRICT mask, i32 width,
                      i32 height, u32 level) {
    i32 quarter = global_x(), quarters = (width + 63) / 64 * 4, y = global_y();
    if (quarter >= quarters || y >= height) return;
    Run run = load_run(image, width, quarter * RUN, y, 0);
    u32 bits = 0;
    UNROLL for (u32 i = 0; i < RUN; i++) bits |= (u32)(pixel_of(run, i) > level) << i;
    mask[(u64)y * quarters + quarter] = bits;
}
