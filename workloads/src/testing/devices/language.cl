// Uses every name of the kernel language.

CONSTANT u32 PRIMES[4] = {2, 3, 5, 7};

KERNEL void count_bits(GLOBAL const u64* RESTRICT words, GLOBAL u32x4* RESTRICT counts, u32 len) {
    u32 i = global_x();
    if (i >= len) return;
    u64 word = words[i];
    u32x2 halves = ((GLOBAL const u32x2*)words)[i];
    u32 product = mul_hi32(halves.x, halves.y);
    counts[2 * i] = make_u32x4(popcount64(word), clz64(word), ctz64(word), product);
    counts[2 * i + 1] =
        make_u32x4(popcount32(halves.x), clz32(halves.x), ctz32(halves.x), min(halves.x, halves.y));
}

DEVICE u32 mirrored(IN_SHARED const u32* cells, u32 cell) {
    return cells[threads_x() * threads_y() - 1 - cell];
}

// Turns each block's rectangle of global coordinates by half a turn.
KERNEL void turn_blocks(GLOBAL u32x2* out) {
    SHARED u32 cells[256];
    u32 cell = thread_y() * threads_x() + thread_x();
    cells[cell] = global_y() << 16 | global_x();
    sync_block();
    u32 block = (blocks_y() - 1 - block_y()) * blocks_x() + block_x();
    out[global_y() * blocks_x() * threads_x() + global_x()] = make_u32x2(mirrored(cells, cell), block);
}

KERNEL void reduce(GLOBAL u32* out, GLOBAL i32* lowest, GLOBAL u64* wide, u64 step) {
    SHARED u32 block_sum;
    u32 i = global_x();
    if (thread_x() == 0) block_sum = 0;
    sync_block();
    UNROLL
    for (u32 k = 0; k < 4; k++) atomic_add(&block_sum, PRIMES[k]);
    sync_block();
    if (thread_x() == 0) atomic_add(&out[0], block_sum);
    atomic_max(&out[1], max(i, 7u));
    atomic_or(&out[2], 1u << i % 20);
    atomic_and(&out[3], ~(1u << i % 20));
    if (atomic_cas(&out[4], 0u, 1u) == 0) atomic_sub(&out[5], 1u);
    if (atomic_xchg(&out[6], 9u) == 0) atomic_add(&out[7], 1u);
    atomic_min(lowest, (i32)(i8)i);
    atomic_add64(wide, step);
}
