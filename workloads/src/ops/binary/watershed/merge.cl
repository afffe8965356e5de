// Joins basins at the saddles. No saddle depends on another, so they may come in any order.

#define MOST_SUMMIT_PIXELS 128

DEFINE_UNITE(unite, find_root, GLOBAL)

typedef struct {
    GLOBAL const u16* heights;
    u32 width, height, pixel, level;
} Saddle;

// The height of the pixel in `cell` around column `x` and row `y` if it is higher than the saddle,
// or else 0.
DEVICE u32 if_higher(Saddle saddle, u32 x, u32 y, u32 cell) {
    u32 u = x + cell % 3 - 1, v = y + cell / 3 - 1;
    if (u >= saddle.width || v >= saddle.height) return 0;
    u32 pixel = v * saddle.width + u, level = saddle.heights[pixel];
    return level + (pixel < saddle.pixel) > saddle.level ? level : 0;
}

DEVICE bool is_listed(const u32* summit, u32 count, u32 pixel) {
    while (count > 0 && summit[count - 1] != pixel) count--;
    return count > 0;
}

// Whether the summit whose first pixel is listed is minor. Lists the pixels that it finds.
DEVICE bool explore(Saddle saddle, u32* summit, u32* count, u32 depth, u32 radius) {
    u32 left = saddle.pixel % saddle.width - radius, top = saddle.pixel / saddle.width - radius;
    for (u32 explored = 0; explored < *count; explored++) {
        u32 pixel = summit[explored], x = pixel % saddle.width, y = pixel / saddle.width;
        if (x - left > 2 * radius || y - top > 2 * radius) return false;
        for (u32 cell = 0; cell < 9; cell++) {
            u32 level = if_higher(saddle, x, y, cell), next = neighbour_of(pixel, cell, saddle.width);
            if (level > saddle.level + depth) return false;
            if (level == 0 || is_listed(summit, *count, next)) continue;
            if (*count == MOST_SUMMIT_PIXELS) return false;
            summit[(*count)++] = next;
        }
    }
    return true;
}

// Strides over the saddles, with a grid of any size.
KERNEL void merge_at_saddles(GLOBAL const u16* RESTRICT heights, u32 width, u32 height,
                             GLOBAL const u32* RESTRICT links, GLOBAL u32* parents,
                             GLOBAL const u32* RESTRICT saddles, GLOBAL const u32* saddle_count,
                             u32 depth, u32 radius) {
    for (u32 slot = global_x(); slot < *saddle_count; slot += blocks_x() * threads_x()) {
        u32 pixel = saddles[slot], x = pixel % width, y = pixel / width;
        Saddle saddle = {heights, width, height, pixel, heights[pixel]};
        u32 summit[MOST_SUMMIT_PIXELS], count = 0, highest_major = pixel, highest_level = 0;
        bool is_minor = false;
        for (u32 cell = 0; cell < 9; cell++) {
            u32 level = if_higher(saddle, x, y, cell), neighbour = neighbour_of(pixel, cell, width);
            if (level == 0) continue;
            if (!is_listed(summit, count, neighbour)) {
                summit[0] = neighbour, count = 1;
                is_minor = explore(saddle, summit, &count, depth, radius);
            }
            if (is_minor) {
                unite(parents, links[pixel], links[neighbour]);
            } else if (level > highest_level) {
                highest_major = neighbour, highest_level = level;
            }
        }
        unite(parents, links[pixel], links[highest_major]);
    }
}
