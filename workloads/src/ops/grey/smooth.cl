#define FRACTION_BITS 7

// Filters a strip's columns into shared memory, and then its rows. `margin` is at least `reach`.
KERNEL void smooth_strip(GLOBAL const u8* RESTRICT image, GLOBAL u8* RESTRICT result, i32 width,
                         i32 height, i32 margin, GLOBAL const u16* RESTRICT weights, i32 reach,
                         u32 bias) {
    // With room for the last threads, whose sums are not stored, to read past the end.
    SHARED u16 columns[(STRIP_ROWS + 1) * STRIP_SPAN];
    IN_SHARED u16* row = columns + thread_y() * STRIP_SPAN;
    i32 start = strip_start(margin), y = global_y(), lane = thread_x();

    u32 sums[RUN];
    UNROLL for (i32 i = 0; i < RUN; i++) sums[i] = bias;
    for (i32 distance = 0; distance <= reach; distance++) {
        Run above = load_run(image, width, start + lane * RUN, mirror(y - distance, height), 0);
        Run below = load_run(image, width, start + lane * RUN, mirror(y + distance, height), 0);
        u32 weight = (u32)weights[distance] << FRACTION_BITS;
        UNROLL for (i32 i = 0; i < RUN; i++) {
            sums[i] += (pixel_of(above, i) + pixel_of(below, i)) * weight >> 16;
        }
    }
    UNROLL for (i32 i = 0; i < RUN; i++) row[lane * RUN + i] = sums[i];
    sync_block();

    for (i32 distance = 1 + lane; distance <= reach; distance += STRIP_RUNS) {
        i32 before = -distance, after = width - 1 + distance;
        if (before >= start) row[before - start] = row[mirror(before, width) - start];
        if (after < start + STRIP_SPAN) row[after - start] = row[mirror(after, width) - start];
    }
    sync_block();

    // Neighbouring threads now take neighbouring pixels, which lie in different banks.
    IN_SHARED u16* first = row + margin + lane;
    UNROLL for (i32 i = 0; i < RUN; i++) sums[i] = bias + (1 << (FRACTION_BITS - 1));
    for (i32 distance = 0; distance <= reach; distance++) {
        u32 weight = weights[distance];
        UNROLL for (i32 i = 0; i < RUN; i++) {
            u32 pair = first[i * STRIP_RUNS - distance] + first[i * STRIP_RUNS + distance];
            sums[i] += pair * weight >> 16;
        }
    }
    i32 end = min(width, start + STRIP_SPAN - margin);
    UNROLL for (i32 i = 0; i < RUN; i++) {
        i32 x = start + margin + lane + i * STRIP_RUNS;
        if (x < end && y < height) result[(u64)y * width + x] = sums[i] >> FRACTION_BITS;
    }
}
