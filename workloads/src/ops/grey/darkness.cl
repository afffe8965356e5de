// A thread converts one run.
KERNEL void darkness(GLOBAL const Run* RESTRICT colours, GLOBAL Run* RESTRICT result, u64 pixels,
                     u32 channel) {
    u64 run = global_x(), last = (3 * pixels - 1) / RUN;
    if (run * RUN >= pixels) return;
    Run bytes[3];
    UNROLL for (u32 i = 0; i < 3; i++) bytes[i] = colours[min(3 * run + i, last)];
    // With the channel moved to the front, every later index is a constant.
    UNROLL for (u32 i = 0; i < 3; i++) bytes[i] = join_runs(bytes[i], bytes[min(i + 1, 2u)], channel);
    u32 words[4] = {0, 0, 0, 0};
    UNROLL for (u32 i = 0; i < RUN; i++) {
        words[i / 4] |= pixel_of(bytes[3 * i / RUN], 3 * i % RUN) << (i % 4 * 8);
    }
    result[run] = make_u32x4(~words[0], ~words[1], ~words[2], ~words[3]);
}
