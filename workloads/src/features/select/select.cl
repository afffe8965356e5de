// Only `find_runs` reads the image. The other kernels work on its list of runs, which is in no
// order, and on the candidates: the objects of the right size. The host does not know how many
// there are of either, so threads stride over them.
//
// `slots` has a word for each pixel, and uses those of objects' first pixels. Such a word holds the
// object's area, and later CANDIDATE plus the place of its shape.

#define CANDIDATE 0x80000000u
#define ROW_WORDS (16384 / 32)
// Objects are ordered by a scan over spans of this many pixels.
#define SPAN 32
// Up to this many runs of an object are sorted in shared memory.
#define FEW_RUNS 512

typedef struct {
    u32 runs, candidates;
} Counts;

#define STRIDE_OVER(i, count) \
    for (u32 i = global_x(), end_ = (count); i < end_; i += blocks_x() * threads_x())

// The first column after `x` whose bit is set, or else the width.
DEVICE u32 next_change(IN_SHARED const u32* changes, u32 x, u32 width) {
    u32 word = x / 32;
    u32 bits = changes[word] & ~1u << x % 32;
    while (bits == 0 && ++word * 32 < width) bits = changes[word];
    return bits == 0 ? width : word * 32 + ctz32(bits);
}

// A block lists the runs of one row, and adds their lengths to their objects' areas.
KERNEL void find_runs(GLOBAL const u32* RESTRICT labels, u32 width, GLOBAL Run* RESTRICT runs,
                      GLOBAL u32* RESTRICT run_labels, GLOBAL u32* slots, GLOBAL Counts* counts) {
    SHARED u32 changes[ROW_WORDS];
    SHARED u32 starts[ROW_WORDS];
    SHARED u32 cursor;
    u32 y = block_x(), words = (width + 31) / 32;
    GLOBAL const u32* row = labels + y * width;
    for (u32 word = thread_x(); word < words; word += threads_x()) changes[word] = starts[word] = 0;
    if (thread_x() == 0) cursor = 0;
    sync_block();

    for (u32 first = thread_x(); first < width; first += 4 * threads_x()) {
        // All loads are under way before the first is used.
        u32 here[4], left[4];
        UNROLL for (u32 i = 0; i < 4; i++) {
            u32 x = first + i * threads_x();
            here[i] = x < width ? row[x] : 0;
            left[i] = x < width && x > 0 ? row[x - 1] : 0;
        }
        UNROLL for (u32 i = 0; i < 4; i++) {
            u32 x = first + i * threads_x();
            if (here[i] == left[i]) continue;
            atomic_or(&changes[x / 32], 1u << x % 32);
            // This leaves out 0, and values that point past the run and so maybe past `slots`.
            if (here[i] - 1 > y * width + x) continue;
            atomic_or(&starts[x / 32], 1u << x % 32);
            atomic_add(&cursor, 1u);
        }
    }
    sync_block();
    if (thread_x() == 0) cursor = atomic_add(&counts->runs, cursor);
    sync_block();

    for (u32 word = thread_x(); word < words; word += threads_x()) {
        u32 bits = starts[word];
        if (bits == 0) continue;
        for (u32 i = atomic_add(&cursor, popcount32(bits)); bits != 0; bits &= bits - 1, i++) {
            u32 start = word * 32 + ctz32(bits), end = next_change(changes, start, width);
            u32 label = row[start];
            runs[i] = make_run(start, end, y);
            run_labels[i] = label;
            atomic_add(&slots[label - 1], end - start);
        }
    }
}

// The first run of each object of the right size gives it an empty shape.
KERNEL void enlist(GLOBAL const Run* runs, GLOBAL const u32* run_labels, GLOBAL u32* slots,
                   GLOBAL Counts* counts, GLOBAL Shape* shapes, u32 width, u32 min_area,
                   u32 max_area) {
    STRIDE_OVER(i, counts->runs) {
        Run run = runs[i];
        u32 label = run_labels[i];
        if (label - 1 != run_y(run) * width + run_start(run)) continue;
        u32 area = slots[label - 1];
        if (area < min_area || area > max_area) continue;
        u32 place = atomic_add(&counts->candidates, 1u);
        Shape shape = {0, 0, 0, 0, 0, area, width, 0, run_y(run), 0, label, 0, 0};
        shapes[place] = shape;
        slots[label - 1] = CANDIDATE + place;
    }
}

KERNEL void sum_shapes(GLOBAL const Run* runs, GLOBAL const u32* run_labels,
                       GLOBAL const u32* slots, GLOBAL const Counts* counts, GLOBAL Shape* shapes) {
    STRIDE_OVER(i, counts->runs) {
        u32 slot = slots[run_labels[i] - 1];
        if (slot < CANDIDATE) continue;
        GLOBAL Shape* shape = &shapes[slot - CANDIDATE];
        Run run = runs[i];
        u64 start = run_start(run), end = run_end(run), y = run_y(run), length = end - start;
        u64 sum_x = length * (start + end - 1) / 2;
        atomic_add64(&shape->sum_x, sum_x);
        atomic_add64(&shape->sum_y, length * y);
        atomic_add64(&shape->sum_xx,
                     length * start * (end - 1) + length * (length - 1) * (2 * length - 1) / 6);
        atomic_add64(&shape->sum_xy, sum_x * y);
        atomic_add64(&shape->sum_yy, length * y * y);
        atomic_min(&shape->left, run_start(run));
        atomic_max(&shape->right, run_end(run));
        atomic_max(&shape->bottom, run_y(run) + 1);
        atomic_add(&shape->run_count, 1u);
    }
}

// The pixel that holds the centroid, which is sum / area + 1/2.
DEVICE u32 centre_of(u64 sum, u64 area) { return (u32)((2 * sum + area) / (2 * area)); }

// What an object takes of the output, so that one sum counts both objects and runs.
DEVICE u64 share_of(GLOBAL const Shape* shape) { return (u64)1 << 32 | shape->run_count; }

// Drops the candidates of other tiles and the oversized, and adds the others' shares to their spans.
KERNEL void claim(GLOBAL const Shape* shapes, GLOBAL u32* slots, GLOBAL const Counts* counts,
                  GLOBAL u64* spans, u32 left, u32 top, u32 right, u32 bottom, u32 max_radius) {
    STRIDE_OVER(i, counts->candidates) {
        GLOBAL const Shape* shape = &shapes[i];
        u32 x = centre_of(shape->sum_x, shape->area), y = centre_of(shape->sum_y, shape->area);
        u32 radius = max(max(x - shape->left, shape->right - 1 - x),
                         max(y - shape->top, shape->bottom - 1 - y));
        if (x >= left && x < right && y >= top && y < bottom && radius <= max_radius) {
            atomic_add64(&spans[(shape->label - 1) / SPAN], share_of(shape));
        } else {
            slots[shape->label - 1] = 0;
        }
    }
}

// Copies the shapes to the output in order. Each span holds the shares of all spans before it.
KERNEL void place_shapes(GLOBAL Shape* shapes, GLOBAL const u32* slots, GLOBAL const Counts* counts,
                         GLOBAL const u64* spans, GLOBAL Shape* output) {
    STRIDE_OVER(i, counts->candidates) {
        u32 first_pixel = shapes[i].label - 1;
        if (slots[first_pixel] < CANDIDATE) continue;
        u64 before = spans[first_pixel / SPAN];
        for (u32 pixel = first_pixel / SPAN * SPAN; pixel < first_pixel; pixel++) {
            u32 slot = slots[pixel];
            if (slot >= CANDIDATE) before += share_of(&shapes[slot - CANDIDATE]);
        }
        shapes[i].first_run = (u32)before;
        output[before >> 32] = shapes[i];
    }
}

// Groups the runs by object, in any order within it.
KERNEL void place_runs(GLOBAL const Run* runs, GLOBAL const u32* run_labels,
                       GLOBAL const u32* slots, GLOBAL const Counts* counts, GLOBAL Shape* shapes,
                       GLOBAL Shape* output, u32 objects) {
    STRIDE_OVER(i, counts->runs) {
        u32 slot = slots[run_labels[i] - 1];
        if (slot < CANDIDATE) continue;
        runs_after(output, objects)[atomic_add(&shapes[slot - CANDIDATE].first_run, 1u)] = runs[i];
    }
}

// A block puts one object's runs in row order.
KERNEL void sort_runs(GLOBAL Shape* output, u32 objects) {
    SHARED Run few[FEW_RUNS];
    GLOBAL Run* runs = runs_after(output, objects) + output[block_x()].first_run;
    u32 count = output[block_x()].run_count;

    // A few runs each go straight to the place that counting the smaller ones gives.
    u32 ranked = count <= FEW_RUNS ? count : 0;
    for (u32 i = thread_x(); i < ranked; i += threads_x()) few[i] = runs[i];
    sync_block();
    for (u32 i = thread_x(); i < ranked; i += threads_x()) {
        u32 rank = 0;
        for (u32 other = 0; other < ranked; other++) rank += few[other] < few[i];
        runs[rank] = few[i];
    }

    // More go through a bitonic network. Each merge begins by comparing mirrored places, so every
    // exchange moves the larger run up and the places past the end can be left out.
    for (u32 sorted = 1; sorted < count - ranked; sorted *= 2) {
        for (u32 gap = sorted; gap > 0; gap /= 2) {
            for (u32 pair = thread_x(); pair < count; pair += threads_x()) {
                u32 low = 2 * pair - (pair & (gap - 1));
                u32 high = gap == sorted ? low ^ (2 * gap - 1) : low + gap;
                if (high >= count) continue;
                Run a = runs[low], b = runs[high];
                if (a > b) runs[low] = b, runs[high] = a;
            }
            sync_block();
        }
    }
}
