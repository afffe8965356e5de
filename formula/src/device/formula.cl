// What generated kernels are made of. A block works on a tile of ACROSS x DOWN threads, and a thread
// on ROWS runs of RUN pixels, which it holds packed in words. `size` is the bytes of a pixel.
//
// Every address is clamped or checked here, whatever the formula computes. Pixels outside the image
// or outside a stage's halo get arbitrary values, which no result depends on.

#define TILE_WIDTH (ACROSS * RUN)
#define TILE_HEIGHT (DOWN * ROWS)
#define WORDS(size) (RUN * (size) / 4)
// Words at both ends of a tile, for reads beside its first and last rows.
#define PADDING 16

enum { MIRROR, NEAREST, ZERO };

// The image, the corner of this block's tile in it, and this thread's first pixel in the tile.
typedef struct { i32 width, height, left, top, column, row; } Seat;

DEVICE Seat take_seat(i32 width, i32 height, u32 tiles_across) {
    Seat seat = {width, height,
                 (i32)(block_x() % tiles_across) * (TILE_WIDTH - 2 * MARGIN_X) - MARGIN_X,
                 (i32)(block_x() / tiles_across) * (TILE_HEIGHT - 2 * MARGIN_Y) - MARGIN_Y,
                 (i32)(thread_x() % ACROSS * RUN), (i32)(thread_x() / ACROSS * ROWS)};
    return seat;
}

DEVICE i32 within(i32 position, i32 len) { return min(max(position, 0), len - 1); }

DEVICE f32 float_of(u32 bits) { union { u32 bits; f32 value; } cast; cast.bits = bits; return cast.value; }
DEVICE u32 bits_of(f32 value) { union { u32 bits; f32 value; } cast; cast.value = value; return cast.bits; }

DEVICE u32 settled(f32 a) { return a == a ? bits_of(a + 0.0f) : (u32)NAN_BITS; }

DEVICE i32 whole(f32 a) {
    if (a >= 2147483648.0f) return 0x7FFFFFFF;
    return a == a ? (i32)fmax(a, -2147483648.0f) : 0;
}
DEVICE i32 quotient(i32 a, i32 b) { return b == 0 ? 0 : b == -1 ? (i32)(0u - (u32)a) : a / b; }
DEVICE i32 left_over(i32 a, i32 b) { return b == 0 || b == -1 ? 0 : a % b; }

DEVICE u32 get(const u32* run, i32 i, i32 size) {
    return run[i * size / 4] >> (i * size % 4 * 8) & ~0u >> (32 - 8 * size);
}

DEVICE void put(u32* run, i32 i, i32 size, u32 value) {
    i32 shift = i * size % 4 * 8;
    run[i * size / 4] = (shift == 0 ? 0 : run[i * size / 4]) | (value & ~0u >> (32 - 8 * size)) << shift;
}

// Both move words in the widest pieces that divide their number, so `memory` must be aligned to that.
#define ALIGNMENT(words) ((words) % 4 == 0 ? 16 : (words) % 2 == 0 ? 8 : 4)
#define READ_WORDS(SPACE, memory, run, words)                                               \
    UNROLL for (i32 i = 0; i < (words); i += ALIGNMENT(words) / 4) {                        \
        if (ALIGNMENT(words) == 16) {                                                       \
            u32x4 four = *(SPACE const u32x4*)(memory + i);                                 \
            run[i] = four.x, run[i + 1] = four.y, run[i + 2] = four.z, run[i + 3] = four.w; \
        } else if (ALIGNMENT(words) == 8) {                                                 \
            u32x2 two = *(SPACE const u32x2*)(memory + i);                                  \
            run[i] = two.x, run[i + 1] = two.y;                                             \
        } else {                                                                            \
            run[i] = memory[i];                                                             \
        }                                                                                   \
    }
#define WRITE_WORDS(SPACE, memory, run, words)                                                    \
    UNROLL for (i32 i = 0; i < (words); i += ALIGNMENT(words) / 4) {                              \
        if (ALIGNMENT(words) == 16) {                                                             \
            *(SPACE u32x4*)(memory + i) = make_u32x4(run[i], run[i + 1], run[i + 2], run[i + 3]); \
        } else if (ALIGNMENT(words) == 8) {                                                       \
            *(SPACE u32x2*)(memory + i) = make_u32x2(run[i], run[i + 1]);                         \
        } else {                                                                                  \
            memory[i] = run[i];                                                                   \
        }                                                                                         \
    }

DEVICE i32 nearest_run(Seat seat) { return within(seat.left + seat.column, seat.width) / RUN * RUN; }
DEVICE u64 nearest_row(Seat seat, i32 r) { return (u32)within(seat.top + seat.row + r, seat.height); }

// A row may start at any address, and its last run goes on into the next row or the buffer's padding.
DEVICE void load_run(GLOBAL const u32* RESTRICT image, Seat seat, i32 r, i32 size, u32* run) {
    u64 offset = (nearest_row(seat, r) * (u32)seat.width + (u32)nearest_run(seat)) * size;
    u64 padded = ((u64)(u32)seat.width * (u32)seat.height * size + 15) / 16 * 16;
    GLOBAL const u32* memory = image + offset / 4;
    if (offset % ALIGNMENT(WORDS(size)) == 0 && offset + RUN * size <= padded) {
        READ_WORDS(GLOBAL, memory, run, WORDS(size))
        return;
    }
    u32 last = (u32)min(padded / 4 - 1 - offset / 4, (u64)WORDS(size)), low = memory[0];
    UNROLL for (u32 i = 0; i < WORDS(size); i++) {
        u32 high = memory[min(i + 1, last)];
        run[i] = (u32)(((u64)high << 32 | low) >> (offset % 4 * 8));
        low = high;
    }
}

DEVICE u64 mask_row_bytes(Seat seat) { return (u32)(seat.width + 63) / 64 * 8; }

DEVICE u32 load_bits(GLOBAL const u32* RESTRICT mask, Seat seat, i32 r) {
    u32 x = nearest_run(seat);
    return mask[nearest_row(seat, r) * mask_row_bytes(seat) / 4 + x / 32] >> (x % 32);
}

// Whether this block writes that run, as far as rows go and in an image of that width.
DEVICE bool owns(Seat seat, i32 r, i32 width) {
    return seat.column >= MARGIN_X && seat.column < TILE_WIDTH - MARGIN_X && seat.left + seat.column < width &&
           seat.row + r >= MARGIN_Y && seat.row + r < TILE_HEIGHT - MARGIN_Y && seat.top + seat.row + r < seat.height;
}

DEVICE void store_run(GLOBAL u32* image, Seat seat, i32 r, i32 size, const u32* run) {
    if (!owns(seat, r, seat.width)) return;
    i32 x = seat.left + seat.column, count = seat.width - x;
    u64 offset = (nearest_row(seat, r) * (u32)seat.width + (u32)x) * size;
    GLOBAL u32* memory = image + offset / 4;
    if (count >= RUN && offset % ALIGNMENT(WORDS(size)) == 0) {
        WRITE_WORDS(GLOBAL, memory, run, WORDS(size))
        return;
    }
    if (count >= RUN && offset % 4 == 0) {
        UNROLL for (i32 i = 0; i < WORDS(size); i++) memory[i] = run[i];
        return;
    }
    UNROLL for (i32 i = 0; i < RUN; i++) {
        if (i < count && size == 1) ((GLOBAL u8*)image)[offset + i] = get(run, i, 1);
        if (i < count && size == 2) ((GLOBAL u16*)image)[offset / 2 + i] = get(run, i, 2);
        if (i < count && size == 4) memory[i] = get(run, i, 4);
    }
}

// Also clears the bits past the last column. RUN is 8 or 16.
DEVICE void store_bits(GLOBAL u32* mask, Seat seat, i32 r, u32 bits) {
    if (!owns(seat, r, (i32)mask_row_bytes(seat) * 8)) return;
    i32 x = seat.left + seat.column;
    GLOBAL u8* memory = (GLOBAL u8*)mask + nearest_row(seat, r) * mask_row_bytes(seat) + x / 8;
    bits &= (1u << within(seat.width - x, RUN + 1)) - 1;
    if (RUN == 8) *memory = bits;
    if (RUN == 16) *(GLOBAL u16*)memory = bits;
}

DEVICE IN_SHARED u32* run_in(IN_SHARED u32x4* tile, Seat seat, i32 r, i32 size) {
    i32 run = within(seat.row + r, TILE_HEIGHT) * ACROSS + (i32)((u32)seat.column / RUN);
    return (IN_SHARED u32*)tile + PADDING + run * WORDS(size);
}

DEVICE void write_run(IN_SHARED u32x4* tile, Seat seat, i32 r, i32 size, const u32* run) {
    IN_SHARED u32* memory = run_in(tile, seat, r, size);
    WRITE_WORDS(IN_SHARED, memory, run, WORDS(size))
}

// A run with `extra` words, PADDING at most, before and after it.
DEVICE void read_run(IN_SHARED u32x4* tile, Seat seat, i32 r, i32 size, i32 extra, u32* words) {
    IN_SHARED const u32* memory = run_in(tile, seat, r, size);
    u32* run = words + extra;
    READ_WORDS(IN_SHARED, memory, run, WORDS(size))
    UNROLL for (i32 i = 0; i < extra; i++) {
        words[i] = memory[i - extra];
        run[WORDS(size) + i] = memory[WORDS(size) + i];
    }
}

DEVICE i32 locate(i32 position, i32 len, i32 border) {
    if (border != MIRROR || (position >= 0 && position < len)) return within(position, len);
    i32 period = max(2 * len - 2, 1), phase = max(position, -position) % period;
    return min(phase, period - phase);
}

// Fills a rectangle of the tile, given in the image's coordinates and outside it, from inside it.
DEVICE void fill(IN_SHARED u8* cells, Seat seat, i32 size, i32 border, i32 x0, i32 x1, i32 y0, i32 y1) {
    x0 = max(x0, seat.left), x1 = min(x1, seat.left + TILE_WIDTH);
    y0 = max(y0, seat.top), y1 = min(y1, seat.top + TILE_HEIGHT);
    for (i32 i = thread_x(); i < max(x1 - x0, 0) * max(y1 - y0, 0); i += ACROSS * DOWN) {
        i32 x = x0 + i % (x1 - x0), y = y0 + i / (x1 - x0);
        i32 column = locate(x, seat.width, border) - seat.left, row = locate(y, seat.height, border) - seat.top;
        if (column != within(column, TILE_WIDTH) || row != within(row, TILE_HEIGHT)) continue;
        i32 from = row * TILE_WIDTH + column, to = (y - seat.top) * TILE_WIDTH + x - seat.left;
        UNROLL for (i32 byte = 0; byte < size; byte++) {
            cells[to * size + byte] = border == ZERO ? 0 : cells[from * size + byte];
        }
    }
}

// Gives a finished stage its border, where the tile crosses an edge of the image.
DEVICE void extend(IN_SHARED u32x4* tile, Seat seat, i32 size, i32 border) {
    if (seat.left >= 0 && seat.left + TILE_WIDTH <= seat.width && seat.top >= 0 &&
        seat.top + TILE_HEIGHT <= seat.height) return;
    IN_SHARED u8* cells = (IN_SHARED u8*)tile + PADDING * 4;
    i32 right = seat.width + MARGIN_X;
    fill(cells, seat, size, border, -MARGIN_X, right, -MARGIN_Y, 0);
    fill(cells, seat, size, border, -MARGIN_X, right, seat.height, seat.height + MARGIN_Y);
    fill(cells, seat, size, border, -MARGIN_X, 0, 0, seat.height);
    fill(cells, seat, size, border, seat.width, right, 0, seat.height);
}
