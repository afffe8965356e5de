// One pass that reads and writes each value once, after LightScan (Liu and Aluru, 2016): resident
// blocks take chunks in turn, hold them in registers, scan them with warp shuffles, and pass sums
// to each other through the L2 cache.
//
// LightScan hands one running total from block to block, which puts a trip through L2 between any
// two chunks. Here a block posts its chunk's own sum, and reads at once all that were posted since
// its previous chunk. No chain forms, and floats are added in the same order on every run.

#ifdef HETRA_CUDA

#define BLOCK 512
#define WARPS (BLOCK / 32)
#define ALL_LANES 0xFFFFFFFFu

// A sum in 32-bit parts, each in a word that is zero until the part arrives. A word is written
// whole, so no fence is needed.
#define PARTS (sizeof(T) / 4)
#define POSTED ((u64)1 << 32)

union Parts {
    T sum;
    u32 part[PARTS];
};

DEVICE void post(volatile u64* mailboxes, u64 chunk, T sum) {
    Parts parts = {sum};
    UNROLL
    for (u32 i = 0; i < PARTS; i++) mailboxes[chunk * PARTS + i] = POSTED | parts.part[i];
}

DEVICE T collect(const volatile u64* mailboxes, u64 chunk) {
    Parts parts;
    UNROLL
    for (u32 i = 0; i < PARTS; i++) {
        u64 word;
        while (!(word = mailboxes[chunk * PARTS + i])) {
#if __CUDA_ARCH__ >= 700
            __nanosleep(20);
#endif
        }
        parts.part[i] = (u32)word;
    }
    return parts.sum;
}

// The sum of `value` over the lanes before this one; `total` gets that over the warp.
DEVICE T scan_warp(T value, T& total) {
    u32 lane = thread_x() % 32;
    UNROLL
    for (u32 distance = 1; distance < 32; distance *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane >= distance) value += earlier;
    }
    total = __shfl_sync(ALL_LANES, value, 31);
    T before = __shfl_up_sync(ALL_LANES, value, 1);
    return lane == 0 ? 0 : before;
}

// The same one level up, for a value that each warp has.
DEVICE T scan_warps(T value, T& total, T* cells) {
    u32 lane = thread_x() % 32, warp = thread_x() / 32;
    if (lane == 0) cells[warp] = value;
    sync_block();
    return __shfl_sync(ALL_LANES, scan_warp(lane < WARPS ? cells[lane] : 0, total), warp);
}

// A warp holds consecutive rows of 32 vectors, so that each load and store is coalesced.
DEVICE u64 vector_index(u64 chunk, u32 row) {
    return chunk * (BLOCK * HELD) + (thread_x() / 32 * HELD + row) * 32 + thread_x() % 32;
}

KERNEL void __launch_bounds__(BLOCK) single_pass(const u32x4* input, u32x4* output, u64 len,
                                                 u32 inclusive, T* total, u64* mailboxes) {
    // Used in turn, so that the barrier of one protects the other.
    SHARED T own_cells[WARPS], others_cells[WARPS];
    u64 chunks = (len - 1) / (BLOCK * HELD * LANES) + 1;
    Vector next[HELD];
    UNROLL
    for (u32 k = 0; k < HELD; k++) next[k] = load_vector(input, vector_index(block_x(), k), len);

    T carry = 0;
    for (u64 chunk = block_x(); chunk < chunks; chunk += blocks_x()) {
        Vector held[HELD];
        T in_warp[HELD], warp_sum = 0;
        UNROLL
        for (u32 k = 0; k < HELD; k++) {
            held[k] = trimmed(next[k], vector_index(chunk, k), len);
            // Memory stays busy with the next chunk while this one waits for the other blocks.
            next[k] = load_vector(input, vector_index(chunk + blocks_x(), k), len);
            T row_sum;
            in_warp[k] = warp_sum + scan_warp(sum_of(held[k]), row_sum);
            warp_sum += row_sum;
        }
        T chunk_sum, in_chunk = scan_warps(warp_sum, chunk_sum, own_cells);
        if (thread_x() == 0) post(mailboxes, chunk, chunk_sum);

        u32 back = thread_x() + 1;
        T others = back < blocks_x() && back <= chunk ? collect(mailboxes, chunk - back) : 0;
        scan_warp(others, others);
        scan_warps(others, others, others_cells);
        carry += others;

        UNROLL
        for (u32 k = 0; k < HELD; k++) {
            T before = carry + (in_chunk + in_warp[k]);
            store_sums(output, vector_index(chunk, k), len, held[k], before, inclusive);
        }
        carry += chunk_sum;
        if (chunk == chunks - 1 && thread_x() == 0) *total = carry;
    }
}

#endif
