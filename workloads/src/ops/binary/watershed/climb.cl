// Steepest ascent within tiles.
//
// A pixel's *link* is the peak that it climbs to, or the first pixel outside its tile on the way.
// Such pixels are the nodes of the forest `parents`, in which every root is a peak.

#define TILE 32
#define PITCH (TILE + 2)

// No link or no pixel.
#define NONE (~0u)

// The cells of a 3 x 3 neighbourhood are numbered in row order.
#define CENTRE 4

// The pixel in `cell` of the neighbourhood of `pixel`, in rows of `pitch`.
DEVICE u32 neighbour_of(u32 pixel, u32 cell, u32 pitch) {
    return pixel + (cell / 3 - 1) * pitch + cell % 3 - 1;
}

// Whether a neighbour counts as higher than the pixel in the centre.
DEVICE bool is_higher(u32 neighbour, u32 cell, u32 own) {
    return neighbour + (cell < CENTRE) > own;
}

// `higher` has a bit for each cell. Going round, a group begins after each side that is not higher.
DEVICE bool is_saddle(u32 higher) {
#define GROUP_AFTER(side, corner, next) (~higher >> side & (higher >> corner | higher >> next) & 1)
    u32 groups = GROUP_AFTER(1, 2, 5) + GROUP_AFTER(5, 8, 7) + GROUP_AFTER(7, 6, 3) +
                 GROUP_AFTER(3, 0, 1);
    return groups > 1;
}

// A block for each tile, with TILE threads across. Also clears the peaks' `marks`.
KERNEL void climb(GLOBAL const u16* RESTRICT heights, u32 width, u32 height,
                  GLOBAL u32* RESTRICT links, GLOBAL u32* RESTRICT parents,
                  GLOBAL u32* RESTRICT marks, GLOBAL u32* RESTRICT saddles,
                  GLOBAL u32* saddle_count) {
    SHARED u16 relief[PITCH * PITCH];
    SHARED u16 uphill[PITCH * PITCH];
    u32 left = block_x() * TILE - 1, top = block_y() * TILE - 1, x = global_x();
    for (u32 at = thread_y() * TILE + thread_x(); at < PITCH * PITCH; at += threads_y() * TILE) {
        u32 u = left + at % PITCH, v = top + at / PITCH;
        relief[at] = u < width && v < height ? heights[v * width + u] : 0;
        uphill[at] = at;
    }
    sync_block();

    for (u32 row = 1 + thread_y(); row <= TILE; row += threads_y()) {
        u32 at = row * PITCH + 1 + thread_x(), own = relief[at];
        if (own == 0) continue;
        u32 higher = 0, highest = 0, next = at;
        UNROLL
        for (u32 cell = 0; cell < 9; cell++) {
            u32 near = neighbour_of(at, cell, PITCH), level = relief[near];
            higher |= (u32)is_higher(level, cell, own) << cell;
            if (level > highest) highest = level, next = near;
        }
        uphill[at] = next;
        u32 pixel = (top + row) * width + x;
        if (is_saddle(higher)) saddles[atomic_add(saddle_count, 1u)] = pixel;
        if (next == at) marks[pixel] = NONE;
    }
    sync_block();

    if (x >= width) return;
    for (u32 row = 1 + thread_y(); row <= TILE && top + row < height; row += threads_y()) {
        u32 at = row * PITCH + 1 + thread_x(), pixel = (top + row) * width + x, link = NONE;
        if (relief[at]) {
            while (uphill[at] != at) at = uphill[at];
            link = (top + at / PITCH) * width + left + at % PITCH;
            bool on_rim = row == 1 || row == TILE || thread_x() == 0 || thread_x() == TILE - 1;
            if (on_rim || link == pixel) parents[pixel] = link;
        }
        links[pixel] = link;
    }
}
