// Runs of 16 pixels, the first in the lowest byte of `x`. Rows may start at any address.

#define RUN 16

// A block that works on a strip has a row of threads for each row of pixels, and a run a thread.
#define STRIP_RUNS 32
#define STRIP_ROWS 8
#define STRIP_SPAN (STRIP_RUNS * RUN)

typedef u32x4 Run;

#ifdef HETRA_CUDA
DEVICE Run min_run(Run a, Run b) {
    return make_u32x4(__vminu4(a.x, b.x), __vminu4(a.y, b.y), __vminu4(a.z, b.z), __vminu4(a.w, b.w));
}
DEVICE Run max_run(Run a, Run b) {
    return make_u32x4(__vmaxu4(a.x, b.x), __vmaxu4(a.y, b.y), __vmaxu4(a.z, b.z), __vmaxu4(a.w, b.w));
}
#else
DEVICE Run min_run(Run a, Run b) { return as_uint4(min(as_uchar16(a), as_uchar16(b))); }
DEVICE Run max_run(Run a, Run b) { return as_uint4(max(as_uchar16(a), as_uchar16(b))); }
#endif

DEVICE Run run_of_words(u32 word) { return make_u32x4(word, word, word, word); }

DEVICE u32 pixel_of(Run run, u32 i) {
    u32 word = i < 8 ? (i < 4 ? run.x : run.y) : (i < 12 ? run.z : run.w);
    return word >> (i % 4 * 8) & 255;
}

DEVICE u32 join_words(u32 low, u32 high, u32 skip) {
    return (u32)(((u64)high << 32 | low) >> (8 * skip));
}

// The run that starts `skip` pixels, fewer than 16, into `a` and goes on into `b`.
DEVICE Run join_runs(Run a, Run b, u32 skip) {
    if (skip & 8) {
        a = make_u32x4(a.z, a.w, b.x, b.y);
        b = make_u32x4(b.z, b.w, 0, 0);
    }
    if (skip & 4) {
        a = make_u32x4(a.y, a.z, a.w, b.x);
        b.x = b.y;
    }
    skip &= 3;
    return make_u32x4(join_words(a.x, a.y, skip), join_words(a.y, a.z, skip),
                      join_words(a.z, a.w, skip), join_words(a.w, b.x, skip));
}

// Each pixel's left neighbour, given the last word of the run before.
DEVICE Run left_of(Run run, u32 before) { return join_runs(run_of_words(before), run, RUN - 1); }

// Each pixel's right neighbour, given the first word of the run after.
DEVICE Run right_of(Run run, u32 after) { return join_runs(run, run_of_words(after), 1); }

DEVICE u32 keep_first(u32 word, i32 count, u32 filler) {
    u32 kept = count >= 4 ? ~0u : (1u << (8 * max(count, 0))) - 1;
    return (word & kept) | (filler & ~kept);
}

// The run at column `x`, a multiple of 16, with the value `outside` beyond the ends of row `y`.
DEVICE Run load_run(GLOBAL const u8* image, i32 width, i32 x, i32 y, u32 outside) {
    u32 filler = outside * 0x01010101u;
    if (x < 0 || x >= width) return run_of_words(filler);
    u64 offset = (u64)y * width + x;
    GLOBAL const Run* aligned = (GLOBAL const Run*)image + offset / RUN;
    i32 skip = offset % RUN, count = min(width - x, RUN);
    Run run = aligned[0];
    if (skip != 0) run = join_runs(run, aligned[skip + count > RUN ? 1 : 0], skip);
    if (count == RUN) return run;
    return make_u32x4(keep_first(run.x, count, filler), keep_first(run.y, count - 4, filler),
                      keep_first(run.z, count - 8, filler), keep_first(run.w, count - 12, filler));
}

// Writes as much of a run as lies within row `y`, in the widest pieces that its address allows.
DEVICE void store_run(GLOBAL u8* image, i32 width, i32 x, i32 y, Run run) {
    u64 offset = (u64)y * width + x;
    if (x + RUN <= width && offset % RUN == 0) {
        *(GLOBAL Run*)(image + offset) = run;
    } else if (x + RUN <= width && offset % 4 == 0) {
        GLOBAL u32* words = (GLOBAL u32*)(image + offset);
        words[0] = run.x;
        words[1] = run.y;
        words[2] = run.z;
        words[3] = run.w;
    } else {
        UNROLL for (i32 i = 0; i < RUN; i++) {
            if (x + i < width) image[offset + i] = pixel_of(run, i);
        }
    }
}

// The first column of this block's strip, margin included.
DEVICE i32 strip_start(i32 margin) { return (i32)block_x() * (STRIP_SPAN - 2 * margin) - margin; }

// Where `position` falls in 0..len when the range is reflected about its ends.
DEVICE i32 mirror(i32 position, i32 len) {
    if (position >= 0 && position < len) return position;
    i32 period = max(2 * len - 2, 1);
    i32 phase = max(position, -position) % period;
    return min(phase, period - phase);
}
