// A block counts one region's levels in shared memory, and reduces the counts to its record.

#define THREADS 64
#define BINS_EACH (256 / THREADS)
// Four powers, the squares of the counts, their logarithms, and the edge pixels.
#define SUMS 7

// The layout of the Rust type.
typedef struct {
    u64 sums[SUMS - 1];
    u32 area, edge_pixels;
    u16 lowest, highest, middle[2];
} Summary;

typedef struct {
    // The padding puts the rows' starts in different banks.
    u64 parts[SUMS][THREADS + 1];
    u32 counts[256], pixels_of[THREADS];
} Tally;

DEVICE void clear_counts(IN_SHARED Tally* tally) {
    UNROLL for (u32 i = 0; i < BINS_EACH; i++) tally->counts[i * THREADS + thread_x()] = 0;
    sync_block();
}

DEVICE void reduce_counts(IN_SHARED Tally* tally, u32 edge_level, GLOBAL Summary* summary) {
    sync_block();
    u32 me = thread_x();
    u64 sums[SUMS] = {0, 0, 0, 0, 0, 0, 0};
    u32 pixels = 0;
    UNROLL for (u32 i = 0; i < BINS_EACH; i++) {
        u32 level = me * BINS_EACH + i, count = tally->counts[level], power = 1;
        UNROLL for (u32 k = 0; k < 4; k++) sums[k] += (u64)count * (power *= level);
        sums[4] += (u64)count * count;
        sums[5] += count_log(count);
        sums[6] += level >= edge_level ? count : 0;
        pixels += count;
    }
    UNROLL for (u32 k = 0; k < SUMS; k++) tally->parts[k][me] = sums[k];
    tally->pixels_of[me] = pixels;
    sync_block();

    if (me < SUMS) {
        u64 sum = 0;
        for (u32 other = 0; other < THREADS; other++) sum += tally->parts[me][other];
        if (me < SUMS - 1) {
            summary->sums[me] = sum;
        } else {
            summary->edge_pixels = (u32)sum;
        }
    }
    if (pixels == 0 && me > 0) return;

    u32 before = 0, area = 0;
    for (u32 other = 0; other < THREADS; other++) {
        if (other == me) before = area;
        area += tally->pixels_of[other];
    }
    if (me == 0) summary->area = area;
    if (area == 0) summary->lowest = summary->highest = summary->middle[0] = summary->middle[1] = 0;

    // A bin holds the pixels of `count` ranks from `before`. Lower ranks wrap around and fail.
    UNROLL for (u32 i = 0; i < BINS_EACH; i++) {
        u32 level = me * BINS_EACH + i, count = tally->counts[level];
        if (0 - before < count) summary->lowest = level;
        if ((area - 1) / 2 - before < count) summary->middle[0] = level;
        if (area / 2 - before < count) summary->middle[1] = level;
        if (area - 1 - before < count) summary->highest = level;
        before += count;
    }
}
