// A union-find forest that threads change at the same time. A root is its own parent.

// Read a value that other threads may be changing. OpenCL C 1.2 has no atomic load, and in shared
// memory CUDA's race checker cannot tell a volatile load from a plain one.
#define peek_shared(address) atomic_or(address, 0u)
#ifdef HETRA_CUDA
#define peek(address) (*(volatile u32*)(address))
#else
#define peek(address) atomic_or(address, 0u)
#endif

// Macros, because an OpenCL function serves only one address space.

// Finds a node's root, halving the path. A parent is only ever replaced by one of its ancestors.
#define DEFINE_FIND_ROOT(find_root, SPACE, peek)             \
    DEVICE u32 find_root(SPACE u32* parents, u32 node) {     \
        for (;;) {                                           \
            u32 parent = peek(&parents[node]);               \
            if (parent == node) return node;                 \
            u32 grandparent = peek(&parents[parent]);        \
            if (grandparent == parent) return parent;        \
            atomic_cas(&parents[node], parent, grandparent); \
            node = grandparent;                              \
        }                                                    \
    }

// Joins two trees under the lesser root.
#define DEFINE_UNITE(unite, find_root, SPACE)                                                  \
    DEVICE void unite(SPACE u32* parents, u32 a, u32 b) {                                      \
        do {                                                                                   \
            a = find_root(parents, a);                                                         \
            b = find_root(parents, b);                                                         \
        } while (a != b && atomic_cas(&parents[max(a, b)], max(a, b), min(a, b)) != max(a, b)); \
    }

DEFINE_FIND_ROOT(find_root, GLOBAL, peek)

// Makes a node a child of its root, and returns the root. No trees may be joined meanwhile.
DEVICE u32 flatten(GLOBAL u32* parents, u32 node) {
    u32 root = find_root(parents, node);
    if (peek(&parents[node]) != root) atomic_xchg(&parents[node], root);
    return root;
}
