// A block takes a tile, and keeps its roots and its smoothed columns in shared memory.

#define TILE_WIDTH 64
#define TILE_HEIGHT 32
#define LARGEST_REACH 15
#define PITCH (TILE_WIDTH + 2 * LARGEST_REACH)

// In height units. A device's square root may be a little off, so it is corrected in integers.
DEVICE u32 root_of(u32 square) {
    u32 scaled = square << 8, sixteenths = (u32)sqrt((f32)scaled);
    sixteenths -= sixteenths * sixteenths > scaled;
    sixteenths += (sixteenths + 1) * (sixteenths + 1) <= scaled;
    return sixteenths * 8;
}

DEVICE u32 convolve(IN_SHARED const u16* centre, i32 step, GLOBAL const u16* weights, u32 reach) {
    u32 sum = 128 + weights[0] * centre[0];
    for (i32 offset = 1; offset <= (i32)reach; offset++) {
        sum += weights[offset] * (centre[-offset * step] + centre[offset * step]);
    }
    return sum >> 8;
}

KERNEL void smooth_distances(GLOBAL const u16* RESTRICT squares, u32 width, u32 height,
                             GLOBAL const u16* RESTRICT weights, u32 reach,
                             GLOBAL u16* RESTRICT heights) {
    SHARED u16 roots[(TILE_HEIGHT + 2 * LARGEST_REACH) * PITCH];
    SHARED u16 blurred[TILE_HEIGHT * PITCH];
    u32 left = block_x() * TILE_WIDTH, top = block_y() * TILE_HEIGHT;
    for (u32 row = thread_y(); row < TILE_HEIGHT + 2 * reach; row += threads_y()) {
        for (u32 column = thread_x(); column < TILE_WIDTH + 2 * reach; column += threads_x()) {
            u32 x = left + column - reach, y = top + row - reach;
            u32 square = x < width && y < height ? squares[y * width + x] : 0;
            roots[row * PITCH + column] = square ? root_of(square) : 0;
        }
    }
    sync_block();

    for (u32 row = thread_y(); row < TILE_HEIGHT; row += threads_y()) {
        for (u32 column = thread_x(); column < TILE_WIDTH + 2 * reach; column += threads_x()) {
            u32 at = row * PITCH + column;
            blurred[at] = convolve(&roots[at + reach * PITCH], PITCH, weights, reach);
        }
    }
    sync_block();

    u32 columns = min((u32)TILE_WIDTH, width - left);
    for (u32 row = thread_y(); row < TILE_HEIGHT && top + row < height; row += threads_y()) {
        for (u32 column = thread_x(); column < columns; column += threads_x()) {
            u32 at = row * PITCH + column + reach;
            heights[(top + row) * width + left + column] =
                roots[at + reach * PITCH] ? max(convolve(&blurred[at], 1, weights, reach), 1u) : 0;
        }
    }
}
