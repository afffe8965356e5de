KERNEL void carve(GLOBAL const u32x4* RESTRICT heights, GLOBAL const u32x2* RESTRICT edges,
                  GLOBAL u32x4* RESTRICT relief, u64 pixels, u32 weight) {
    u64 i = global_x();
    if (i * 8 >= pixels) return;
    u32x4 in = heights[i];
    u32x2 strengths = edges[i];
    u32 pairs[4] = {in.x, in.y, in.z, in.w}, out[4] = {0, 0, 0, 0};
    UNROLL for (u32 pixel = 0; pixel < 8; pixel++) {
        u32 height = pairs[pixel / 2] >> (pixel % 2 * 16) & 0xFFFF;
        u32 edge = (pixel < 4 ? strengths.x : strengths.y) >> (pixel % 4 * 8) & 255;
        u32 carved = height > 0 ? min(height + weight * (255 - edge), 0xFFFFu) : 0;
        out[pixel / 2] |= carved << (pixel % 2 * 16);
    }
    relief[i] = make_u32x4(out[0], out[1], out[2], out[3]);
}
