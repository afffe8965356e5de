// Reduce, then scan. Each block owns a span of whole chunks, and no block waits for another.

#define THREADS 256
#define ROW 16
#define CHUNK_VECTORS (THREADS * HELD)

// A cell for each thread, with a gap after each row that keeps rows in different memory banks.
#define CELLS (THREADS + THREADS / ROW)

// The sum of `value` over the threads before this one; `*total` gets that over all.
DEVICE T scan_block(T value, T* total, IN_SHARED T* cells, IN_SHARED T* row_sums) {
    u32 row = thread_x() / ROW;
    cells[thread_x() + row] = value;
    sync_block();
    if (thread_x() < THREADS / ROW) {
        IN_SHARED T* own_row = cells + thread_x() * (ROW + 1);
        T sum = 0;
        UNROLL
        for (u32 i = 0; i < ROW; i++) {
            T cell = own_row[i];
            own_row[i] = sum;
            sum += cell;
        }
        row_sums[thread_x()] = sum;
    }
    sync_block();
    T before = 0, all = 0;
    UNROLL
    for (u32 i = 0; i < THREADS / ROW; i++) {
        before = i == row ? all : before;
        all += row_sums[i];
    }
    *total = all;
    return before + cells[thread_x() + row];
}

KERNEL void sum_spans(GLOBAL const u32x4* input, u64 len, GLOBAL T* sums, u64 span) {
    SHARED T cells[CELLS], row_sums[THREADS / ROW];
    u64 first = block_x() * span * CHUNK_VECTORS + thread_x();
    T sum = 0;
    for (u64 step = 0; step < span * HELD; step++) {
        sum += sum_of(load_vector(input, first + step * THREADS, len));
    }
    scan_block(sum, &sum, cells, row_sums);
    if (thread_x() == 0) sums[block_x()] = sum;
}

KERNEL void scan_spans(GLOBAL const u32x4* input, GLOBAL u32x4* output, u64 len, u32 inclusive,
                       GLOBAL T* total, GLOBAL const T* sums, u64 span) {
    SHARED T cells[CELLS], row_sums[THREADS / ROW];
    T carry = 0;
    for (u32 block = thread_x(); block < block_x(); block += THREADS) carry += sums[block];
    scan_block(carry, &carry, cells, row_sums);

    // Kept apart from the carry, whose size would swallow the low bits of floats.
    T in_span = 0;
    for (u64 chunk = block_x() * span; chunk < (block_x() + 1) * span; chunk++) {
        u64 first = chunk * CHUNK_VECTORS + thread_x() * HELD;
        Vector held[HELD];
        T sum = 0;
        UNROLL
        for (u32 k = 0; k < HELD; k++) {
            held[k] = trimmed(load_vector(input, first + k, len), first + k, len);
            sum += sum_of(held[k]);
        }
        T before = in_span + scan_block(sum, &sum, cells, row_sums);
        in_span += sum;
        UNROLL
        for (u32 k = 0; k < HELD; k++) {
            store_sums(output, first + k, len, held[k], carry + before, inclusive);
            before += sum_of(held[k]);
        }
    }
    if (block_x() == blocks_x() - 1 && thread_x() == 0) *total = carry + in_span;
}
