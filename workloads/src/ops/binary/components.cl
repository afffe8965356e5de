// Joins the runs that touch: first within each block, in shared memory, then across the seams.
// Both kernels have a thread for each word.

#define BLOCK_COLUMNS 8
#define BLOCK_ROWS 32

DEFINE_FIND_ROOT(find_shared_root, IN_SHARED, peek_shared)
DEFINE_UNITE(unite_shared, find_shared_root, IN_SHARED)
DEFINE_UNITE(unite, find_root, GLOBAL)

// A thread's word and the three before it.
typedef struct {
    u32 own, left, up, up_left;
} Square;

// A set of contacts between runs. Bits 0 to 31 are those between `own` and `up`, at that bit.
#define OWN_AND_UP ((u64)0xFFFFFFFF)
#define OWN_AND_LEFT ((u64)1 << 32)
#define OWN_AND_UP_LEFT ((u64)1 << 33)
#define UP_AND_LEFT ((u64)1 << 34)

DEVICE Square load_square(Mask mask) {
    u32 column = global_x(), y = global_y();
    Square square = {word_at(mask, column, y), word_at(mask, column - 1, y),
                     word_at(mask, column, y - 1), word_at(mask, column - 1, y - 1)};
    return square;
}

// `corners` is all ones if pixels that share only a corner touch, or else zero.
DEVICE u64 find_contacts(Square s, u32 corners) {
    // Two runs that touch do so where the later of them starts.
    u64 contacts = (run_starts(s.up) & (s.own | (s.own << 1 & corners))) |
                   (run_starts(s.own) & (s.up | (s.up << 1 & corners)));
    u32 left = s.left >> 31, up_left = s.up_left >> 31;
    if (s.own & left) contacts |= OWN_AND_LEFT;
    // A corner matters only if neither pixel beside it is set.
    if (corners & s.own & up_left & ~(s.up | left)) contacts |= OWN_AND_UP_LEFT;
    if (corners & s.up & left & ~(s.own | up_left)) contacts |= UP_AND_LEFT;
    return contacts;
}

// The contacts that involve a word of another block.
DEVICE u64 on_seams() {
    u64 diagonals = OWN_AND_UP_LEFT | UP_AND_LEFT;
    return (thread_x() == 0 ? OWN_AND_LEFT | diagonals : 0) |
           (thread_y() == 0 ? OWN_AND_UP | diagonals : 0);
}

// The two nodes of the lowest contact, where `own` is word `index` in rows of `stride` words.
DEVICE u32x2 lowest_contact(u64 contacts, Square s, u32 index, u32 stride) {
    u32 bit = ctz64(contacts), up = index - stride;
    if (bit < 32) return make_u32x2(node_at(index, s.own, bit), node_at(up, s.up, bit));
    u64 contact = (u64)1 << bit;
    return make_u32x2((contact == UP_AND_LEFT ? up : index) * NODES_PER_WORD,
                      contact == OWN_AND_UP_LEFT ? node_at(up - 1, s.up_left, 31)
                                                 : node_at(index - 1, s.left, 31));
}

KERNEL void connect_blocks(GLOBAL const u32* RESTRICT words, u32 width, u32 height, u32 invert,
                           u32 corners, GLOBAL u32* RESTRICT parents) {
    SHARED u32 nearby[BLOCK_COLUMNS * BLOCK_ROWS * NODES_PER_WORD];
    Mask mask = view_mask(words, width, height, invert);
    Square square = load_square(mask);
    u32 index = thread_y() * BLOCK_COLUMNS + thread_x();
    for (u32 rest = run_starts(square.own); rest; rest &= rest - 1) {
        nearby[lowest_node(index, rest)] = lowest_node(index, rest);
    }
    sync_block();

    for (u64 rest = find_contacts(square, corners) & ~on_seams(); rest; rest &= rest - 1) {
        u32x2 nodes = lowest_contact(rest, square, index, BLOCK_COLUMNS);
        unite_shared(nearby, nodes.x, nodes.y);
    }
    sync_block();

    u32 block_start = block_y() * BLOCK_ROWS * mask.stride + block_x() * BLOCK_COLUMNS;
    u32 row_nodes = BLOCK_COLUMNS * NODES_PER_WORD;
    for (u32 rest = run_starts(square.own); rest; rest &= rest - 1) {
        u32 root = find_shared_root(nearby, lowest_node(index, rest));
        parents[lowest_node(global_y() * mask.stride + global_x(), rest)] =
            (block_start + root / row_nodes * mask.stride) * NODES_PER_WORD + root % row_nodes;
    }
}

KERNEL void connect_seams(GLOBAL const u32* RESTRICT words, u32 width, u32 height, u32 invert,
                          u32 corners, GLOBAL u32* parents) {
    if (!on_seams()) return;
    Mask mask = view_mask(words, width, height, invert);
    Square square = load_square(mask);
    u32 index = global_y() * mask.stride + global_x();
    for (u64 rest = find_contacts(square, corners) & on_seams(); rest; rest &= rest - 1) {
        u32x2 nodes = lowest_contact(rest, square, index, mask.stride);
        unite(parents, nodes.x, nodes.y);
    }
}
