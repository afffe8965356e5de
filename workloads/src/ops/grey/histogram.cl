// Blocks of 256 threads take the region's rows in turn. `counts` starts as zeros.
KERNEL void tissue_histogram(GLOBAL const u8* RESTRICT values, GLOBAL const u8* RESTRICT colours,
                             GLOBAL u32* counts, i32 width, i32 left, i32 top, i32 right,
                             i32 bottom, u32 glass_above) {
    SHARED u32 block_counts[256];
    block_counts[thread_x()] = 0;
    sync_block();
    for (i32 y = top + block_x(); y < bottom; y += blocks_x()) {
        for (i32 x = left + thread_x(); x < right; x += threads_x()) {
            u64 pixel = (u64)y * width + x;
            u32 red = colours[3 * pixel], green = colours[3 * pixel + 1];
            u32 darkest = min(min(red, green), (u32)colours[3 * pixel + 2]);
            if (darkest <= glass_above) atomic_add(&block_counts[values[pixel]], 1u);
        }
    }
    sync_block();
    atomic_add(&counts[thread_x()], block_counts[thread_x()]);
}
