// `terms` holds 256 values for each of red, green and blue. A thread converts one run.
KERNEL void deconvolve(GLOBAL const Run* RESTRICT colours, GLOBAL Run* RESTRICT stain, u64 pixels,
                       GLOBAL const i16* RESTRICT terms, u32 fraction_bits) {
    SHARED i16 table[3 * 256];
    for (u32 i = thread_x(); i < 3 * 256; i += threads_x()) table[i] = terms[i];
    sync_block();

    u64 run = global_x(), last = (3 * pixels - 1) / RUN;
    if (run * RUN >= pixels) return;
    Run bytes[3];
    UNROLL for (u32 i = 0; i < 3; i++) bytes[i] = colours[min(3 * run + i, last)];
    u32 words[4] = {0, 0, 0, 0};
    UNROLL for (u32 i = 0; i < RUN; i++) {
        i32 sum = 0;
        UNROLL for (u32 channel = 0; channel < 3; channel++) {
            u32 byte = 3 * i + channel;
            sum += table[256 * channel + pixel_of(bytes[byte / RUN], byte % RUN)];
        }
        words[i / 4] |= min((u32)max(sum, 0) >> fraction_bits, 255u) << (i % 4 * 8);
    }
    stain[run] = make_u32x4(words[0], words[1], words[2], words[3]);
}
