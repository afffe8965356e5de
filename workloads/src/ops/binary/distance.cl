// A block takes one column of words, TILE_ROWS high, with 32 threads across. It finds the distance
// within each row from the bits, and then searches up and down in shared memory.

#define TILE_ROWS 128
#define LARGEST_LIMIT 255

// The distance from a pixel to the nearest set one of its row, or `limit` if that is less.
DEVICE u32 distance_in_row(Mask background, u32 column, u32 bit, u32 y, u32 limit) {
    u32 word = word_at(background, column, y), least = limit;
    if (word >> bit) least = min(least, ctz32(word >> bit));
    if (word << (31 - bit)) least = min(least, clz32(word << (31 - bit)));
    for (u32 step = 1, gap = 32 - bit; gap < least; step++, gap += 32) {
        u32 right = word_at(background, column + step, y);
        if (right) least = min(least, gap + ctz32(right));
    }
    for (u32 step = 1, gap = bit + 1; gap < least; step++, gap += 32) {
        u32 left = word_at(background, column - step, y);
        if (left) least = min(least, gap + clz32(left));
    }
    return least;
}

KERNEL void squared_distances(GLOBAL const u32* RESTRICT words, u32 width, u32 height, u32 limit,
                              GLOBAL u16* RESTRICT squares) {
    SHARED u8 in_row[TILE_ROWS + 2 * LARGEST_LIMIT][32];
    Mask background = view_mask(words, width, height, ~0u);
    u32 bit = thread_x(), x = global_x(), top = block_y() * TILE_ROWS;
    u32 rows = min((u32)TILE_ROWS, height - top);
    for (u32 row = thread_y(); row < rows + 2 * limit; row += threads_y()) {
        in_row[row][bit] = distance_in_row(background, block_x(), bit, top + row - limit, limit);
    }
    sync_block();

    for (u32 row = thread_y(); row < rows && x < width; row += threads_y()) {
        u32 centre = row + limit, least = in_row[centre][bit] * in_row[centre][bit];
        for (u32 dy = 1; dy * dy < least; dy++) {
            u32 dx = min((u32)in_row[centre - dy][bit], (u32)in_row[centre + dy][bit]);
            least = min(least, dx * dx + dy * dy);
        }
        squares[(top + row) * width + x] = least;
    }
}
