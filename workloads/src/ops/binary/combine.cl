// Each kernel has a thread for each word. `seeded` starts as zeros, one for each node.

KERNEL void intersect(GLOBAL const u32* words, u32 width, u32 height, GLOBAL const u32* other,
                      u32 invert, GLOBAL u32* RESTRICT kept) {
    Mask mask = view_mask(words, width, height, 0);
    if (!has_word(mask, global_x(), global_y())) return;
    u32 index = global_y() * mask.stride + global_x();
    kept[index] = words[index] & (other[index] ^ invert);
}

KERNEL void find_seeded(GLOBAL const u32* words, u32 width, u32 height, GLOBAL const u32* seeds,
                        GLOBAL u32* parents, GLOBAL u32* seeded) {
    Mask mask = view_mask(words, width, height, 0);
    u32 index = global_y() * mask.stride + global_x();
    for (u32 rest = word_at(mask, global_x(), global_y()); rest; rest ^= lowest_run(rest)) {
        u32 root = flatten(parents, lowest_node(index, rest));
        if (seeds[index] & lowest_run(rest)) atomic_or(&seeded[root], 1u);
    }
}
