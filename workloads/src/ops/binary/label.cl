// Gives each run the label of its component. A thread for each word.
KERNEL void label_runs(GLOBAL const u32* RESTRICT words, u32 width, u32 height,
                       GLOBAL u32* parents, GLOBAL u32* RESTRICT run_labels) {
    Mask mask = view_mask(words, width, height, 0);
    u32 index = global_y() * mask.stride + global_x();
    for (u32 rest = word_at(mask, global_x(), global_y()); rest; rest ^= lowest_run(rest)) {
        u32 node = lowest_node(index, rest), root = find_root(parents, node);
        u32 word = root / NODES_PER_WORD, even_bit = root % NODES_PER_WORD * 2;
        u32 x = word % mask.stride * 32 + even_bit + (~words[word] >> even_bit & 1);
        run_labels[node] = word / mask.stride * width + x + 1;
    }
}

// A thread for each four pixels, in row order.
KERNEL void paint_runs(GLOBAL const u32* RESTRICT words, u32 width, u32 height,
                       GLOBAL const u32* RESTRICT run_labels, GLOBAL u32x4* RESTRICT labels) {
    Mask mask = view_mask(words, width, height, 0);
    u32 x = global_x() * 4 % width, y = global_x() * 4 / width, four[4];
    if (y >= height) return;
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        u32 word = word_at(mask, x / 32, y), bit = x % 32;
        four[i] = word >> bit & 1 ? run_labels[node_at(y * mask.stride + x / 32, word, bit)] : 0;
        if (++x == width) x = 0, y++;
    }
    labels[global_x()] = make_u32x4(four[0], four[1], four[2], four[3]);
}
