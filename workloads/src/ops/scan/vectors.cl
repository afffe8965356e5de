// What both scans do within a thread, on 16 bytes of `T` at a time.

#define LANES (16 / sizeof(T))
#define HELD 4

typedef union {
    u32x4 bits;
    T lane[LANES];
} Vector;

// Values from `len` on read as zero.
DEVICE Vector load_vector(GLOBAL const u32x4* input, u64 index, u64 len) {
    Vector vector;
    vector.bits = make_u32x4(0, 0, 0, 0);
    if (index * LANES < len) vector.bits = input[index];
    return vector;
}

// Clears the padding that the last vector brought along. It is a step of its own because it has to
// wait for the load.
DEVICE Vector trimmed(Vector vector, u64 index, u64 len) {
    u64 kept = len - min(len, (u64)(index * LANES));
    UNROLL
    for (u32 i = 1; i < LANES; i++) vector.lane[i] = i < kept ? vector.lane[i] : 0;
    return vector;
}

DEVICE T sum_of(Vector vector) {
    T sum = vector.lane[0];
    UNROLL
    for (u32 i = 1; i < LANES; i++) sum += vector.lane[i];
    return sum;
}

DEVICE void store_sums(GLOBAL u32x4* output, u64 index, u64 len, Vector vector, T before, u32 inclusive) {
    UNROLL
    for (u32 i = 0; i < LANES; i++) {
        T through = before + vector.lane[i];
        vector.lane[i] = inclusive ? through : before;
        before = through;
    }
    if (index * LANES < len) output[index] = vector.bits;
}
