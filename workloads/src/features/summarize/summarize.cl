// A block counts one object's levels in shared memory, and reduces the counts to its record.

#define THREADS 64
#define BINS_EACH (256 / THREADS)
// The threads that share a run: about the width of a nucleus.
#define LANES 16
// Four powers, the squares of the counts, their logarithms, and the edge pixels.
#define SUMS 7

// The layout of the Rust type.
typedef struct {
    u64 sums[SUMS - 1];
    u32 area, edge_pixels;
    u16 lowest, highest, middle[2];
} Summary;

// count x log2(count), with the 24 bits after the point that `count_log` gives on the host.
DEVICE u64 count_log(u32 count) {
    if (count < 2) return 0;
    u32 logarithm = (31 - clz32(count)) << 24, mantissa = count << clz32(count);
    UNROLL for (u32 i = 0; i < 24; i++) {
        u32 square = mul_hi32(mantissa, mantissa), bit = square & 1u << 31;
        // Shifting the bit in from the right would become a funnel shift, which oclgrind lacks.
        logarithm |= bit >> (8 + i);
        mantissa = bit != 0 ? square : square << 1;
    }
    return (u64)count * logarithm;
}

KERNEL void summarize(GLOBAL const Shape* RESTRICT shapes, u32 objects,
                      GLOBAL const u8* RESTRICT plane, u32 width, u32 edge_level,
                      GLOBAL Summary* RESTRICT summaries) {
    SHARED u32 counts[256];
    SHARED u32 pixels_of[THREADS];
    // The padding puts the rows' starts in different banks.
    SHARED u64 parts[SUMS][THREADS + 1];
    GLOBAL const Shape* shape = &shapes[block_x()];
    GLOBAL Summary* summary = &summaries[block_x()];
    u32 me = thread_x(), area = shape->area;
    UNROLL for (u32 i = 0; i < BINS_EACH; i++) counts[i * THREADS + me] = 0;
    sync_block();

    GLOBAL const Run* runs = runs_after(shapes, objects) + shape->first_run;
    for (u32 i = me / LANES, count = shape->run_count; i < count; i += THREADS / LANES) {
        Run run = runs[i];
        GLOBAL const u8* row = plane + run_y(run) * width;
        for (u32 x = run_start(run) + me % LANES; x < run_end(run); x += LANES) {
            atomic_add(&counts[row[x]], 1u);
        }
    }
    sync_block();

    u64 sums[SUMS] = {0, 0, 0, 0, 0, 0, 0};
    u32 pixels = 0;
    UNROLL for (u32 i = 0; i < BINS_EACH; i++) {
        u32 level = me * BINS_EACH + i, count = counts[level], power = 1;
        UNROLL for (u32 k = 0; k < 4; k++) sums[k] += (u64)count * (power *= level);
        sums[4] += (u64)count * count;
        sums[5] += count_log(count);
        sums[6] += level >= edge_level ? count : 0;
        pixels += count;
    }
    UNROLL for (u32 k = 0; k < SUMS; k++) parts[k][me] = sums[k];
    pixels_of[me] = pixels;
    sync_block();

    if (me < SUMS) {
        u64 sum = 0;
        for (u32 other = 0; other < THREADS; other++) sum += parts[me][other];
        if (me < SUMS - 1) {
            summary->sums[me] = sum;
        } else {
            summary->area = area;
            summary->edge_pixels = (u32)sum;
        }
    }
    if (pixels == 0) return;

    // A bin holds the pixels of `count` ranks from `before`. Lower ranks wrap around and fail.
    u32 before = 0;
    for (u32 other = 0; other < me; other++) before += pixels_of[other];
    UNROLL for (u32 i = 0; i < BINS_EACH; i++) {
        u32 level = me * BINS_EACH + i, count = counts[level];
        if (0 - before < count) summary->lowest = level;
        if ((area - 1) / 2 - before < count) summary->middle[0] = level;
        if (area / 2 - before < count) summary->middle[1] = level;
        if (area - 1 - before < count) summary->highest = level;
        before += count;
    }
}
