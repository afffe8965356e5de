// The nodes of a mask's forest are the runs within each word. Runs start at least two bits apart,
// so half a run's position names it, in row order and without counting the runs before it.

#define NODES_PER_WORD 16

// The lowest run of a word. `for (rest = word; rest; rest ^= lowest_run(rest))` visits them all.
DEVICE u32 lowest_run(u32 word) { return word & ~(word + (word & (0 - word))); }

DEVICE u32 run_starts(u32 word) { return word & ~(word << 1); }

// The node of the lowest run of `word`, which is the word numbered `index`.
DEVICE u32 lowest_node(u32 index, u32 word) { return index * NODES_PER_WORD + ctz32(word) / 2; }

// The node of the run that holds `bit`, or else of the last one below it.
DEVICE u32 node_at(u32 index, u32 word, u32 bit) {
    return index * NODES_PER_WORD + (bit - clz32(run_starts(word) << (31 - bit))) / 2;
}
