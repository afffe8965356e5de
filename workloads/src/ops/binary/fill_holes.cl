// Both kernels have a thread for each word, and `parents` is the background's forest.
//
// `spans` starts as zeros and has two values for each node, which only grow: at a root, the
// complement of the component's first column, and its last column. A component that touches an
// edge or is too high is given column 0, as if it touched the left edge.

#define NO_HOLE (~0u)

KERNEL void measure_holes(GLOBAL const u32* RESTRICT words, u32 width, u32 height, u32 most_extent,
                          GLOBAL u32* parents, GLOBAL u32* spans) {
    Mask background = view_mask(words, width, height, ~0u);
    u32 x = global_x() * 32, y = global_y(), index = y * background.stride + global_x();
    for (u32 rest = word_at(background, global_x(), y); rest; rest ^= lowest_run(rest)) {
        u32 root = flatten(parents, lowest_node(index, rest));
        GLOBAL u32* span = &spans[2 * root];
        if (peek(span) == NO_HOLE) continue;
        u32 first = x + ctz32(rest), last = x + 31 - clz32(lowest_run(rest));
        u32 top = root / NODES_PER_WORD / background.stride;
        bool open = y == 0 || y == height - 1 || last == width - 1 || y - top >= most_extent;
        atomic_max(span, open ? NO_HOLE : ~first);
        atomic_max(span + 1, last);
    }
}

KERNEL void fill_holes(GLOBAL const u32* RESTRICT words, u32 width, u32 height, u32 most_extent,
                       GLOBAL const u32* RESTRICT parents, GLOBAL const u32x2* RESTRICT spans,
                       GLOBAL u32* RESTRICT filled) {
    Mask background = view_mask(words, width, height, ~0u);
    if (!has_word(background, global_x(), global_y())) return;
    u32 index = global_y() * background.stride + global_x(), word = words[index];
    for (u32 rest = word_at(background, global_x(), global_y()); rest; rest ^= lowest_run(rest)) {
        u32x2 span = spans[parents[lowest_node(index, rest)]];
        if (span.x != NO_HOLE && span.y - ~span.x < most_extent) word |= lowest_run(rest);
    }
    filled[index] = word;
}
