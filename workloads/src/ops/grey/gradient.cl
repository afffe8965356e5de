// The square root, rounded down. Devices' own roots differ in their last bits.
DEVICE i32 whole_root(i32 square) {
    i32 nearest = (i32)(sqrt((f32)square) + 0.5f);
    return nearest - (nearest * nearest > square);
}

KERNEL void gradient(GLOBAL const u8* RESTRICT image, GLOBAL u8* RESTRICT magnitudes, i32 width,
                     i32 height) {
    i32 x = global_x() * RUN, y = global_y();
    if (x >= width || y >= height) return;
    i32 pixels[3][RUN + 2];
    UNROLL for (i32 row = 0; row < 3; row++) {
        i32 source = mirror(y + row - 1, height);
        GLOBAL const u8* line = image + (u64)source * width;
        u32 after = line[mirror(min(x + RUN, width), width)];
        Run run = load_run(image, width, x, source, after);
        pixels[row][0] = line[mirror(x - 1, width)];
        UNROLL for (i32 i = 0; i < RUN; i++) pixels[row][i + 1] = pixel_of(run, i);
        pixels[row][RUN + 1] = after;
    }
    u32 words[4] = {0, 0, 0, 0};
    UNROLL for (i32 i = 0; i < RUN; i++) {
        i32 falling = pixels[2][i + 2] - pixels[0][i], rising = pixels[0][i + 2] - pixels[2][i];
        i32 across = falling + rising + 2 * (pixels[1][i + 2] - pixels[1][i]);
        i32 down = falling - rising + 2 * (pixels[2][i + 1] - pixels[0][i + 1]);
        u32 magnitude = min((whole_root(across * across + down * down) + 2) >> 2, 255);
        words[i / 4] |= magnitude << (i % 4 * 8);
    }
    store_run(magnitudes, width, x, y, make_u32x4(words[0], words[1], words[2], words[3]));
}
