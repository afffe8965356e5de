// Each kernel is bound by one resource. None has a loop that depends on its arguments, so that a
// driver for CPUs can put neighbouring threads in one vector.

KERNEL void nothing() {}

// A block moves COPY_DEPTH consecutive rows. All loads come first, so that they are in flight together.
#define COPY_DEPTH 4

KERNEL void copy(GLOBAL const u32x4* RESTRICT from, GLOBAL u32x4* RESTRICT to) {
    u32 first = block_x() * threads_x() * COPY_DEPTH + thread_x();
    u32x4 held[COPY_DEPTH];
    UNROLL for (u32 i = 0; i < COPY_DEPTH; i++) held[i] = from[first + i * threads_x()];
    UNROLL for (u32 i = 0; i < COPY_DEPTH; i++) to[first + i * threads_x()] = held[i];
}

#define ACCESSES 8

DEVICE u32 random_place(u32 seed, u32 access, u32 count) {
    u32 bits = (seed + global_x() * ACCESSES + access) * 0x9E3779B1u;
    return mul_hi32((bits ^ (bits >> 15)) * 0x85EBCA6Bu, count);
}

// The result is never stored, but the compiler cannot know.
KERNEL void gather(GLOBAL u32* words, u32 count, u32 seed) {
    u32 sum = 0;
    UNROLL for (u32 i = 0; i < ACCESSES; i++) sum += words[random_place(seed, i, count)];
    if (sum == 1) words[0] = sum;
}

KERNEL void tally(GLOBAL u32* words, u32 count, u32 seed) {
    UNROLL for (u32 i = 0; i < ACCESSES; i++) atomic_add(&words[random_place(seed, i, count)], 1u);
}

#define CHAINS 8
#define STEPS 128

KERNEL void multiply_add(GLOBAL f32* sink, f32 factor, f32 term) {
    f32 values[CHAINS];
    UNROLL for (u32 i = 0; i < CHAINS; i++) values[i] = (f32)(thread_x() + i);
    UNROLL for (u32 step = 0; step < STEPS; step++) {
        UNROLL for (u32 i = 0; i < CHAINS; i++) values[i] = fma(values[i], factor, term);
    }
    f32 sum = 0.0f;
    UNROLL for (u32 i = 0; i < CHAINS; i++) sum += values[i];
    if (sum < 0.0f) sink[0] = sum;
}
