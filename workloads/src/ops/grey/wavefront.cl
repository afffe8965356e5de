// A block dilates a square in shared memory, and writes all of it but a halo of one run.
#define SIDE 128
#define SIDE_RUNS (SIDE / RUN)
#define HALO RUN
#define ROWS_PER_THREAD 4

// Whether this block, or one that touches it, changed anything in the previous pass.
DEVICE bool is_near_change(GLOBAL const u32* changed) {
    u32 any_changed = 0;
    for (u32 y = max(block_y(), 1u) - 1; y < min(block_y() + 2, blocks_y()); y++) {
        for (u32 x = max(block_x(), 1u) - 1; x < min(block_x() + 2, blocks_x()); x++) {
            any_changed |= changed[y * blocks_x() + x];
        }
    }
    return any_changed != 0;
}

// The highest of each pixel and its two neighbours in the row. The square's edges are repeated.
DEVICE Run widened(IN_SHARED const Run* square, i32 column, i32 row) {
    IN_SHARED const Run* run = square + min(max(row, 0), SIDE - 1) * SIDE_RUNS + column;
    Run left = left_of(*run, column > 0 ? run[-1].w : 0);
    Run right = right_of(*run, column < SIDE_RUNS - 1 ? run[1].x : 0);
    return max_run(max_run(left, right), *run);
}

// Up to `steps` geodesic dilations. `pass` counts from 1.
//
// From the third pass on, `grown` holds what `marker` was a pass earlier, so a block far from any
// change has nothing to write.
KERNEL void dilate_under(GLOBAL const u8* marker, GLOBAL const u8* ceiling,
                         GLOBAL u8* RESTRICT grown, i32 width, i32 height, u32 steps, u32 pass,
                         GLOBAL const u32* RESTRICT changed_before, GLOBAL u32* RESTRICT changed,
                         GLOBAL u32* last_changing_pass) {
    SHARED Run square[SIDE * SIDE_RUNS];
    SHARED u32 last_changing_step;
    i32 column = thread_x(), top = thread_y() * ROWS_PER_THREAD;
    i32 x = (i32)block_x() * (SIDE - 2 * HALO) - HALO + column * RUN;
    i32 y = (i32)block_y() * (SIDE - 2 * HALO) - HALO + top;
    bool is_first_thread = column == 0 && top == 0;
    bool has_pixels = x >= 0 && x < width && y >= 0 && y < height;
    bool is_active = pass <= 2 || is_near_change(changed_before);

    Run values[ROWS_PER_THREAD], limits[ROWS_PER_THREAD];
    UNROLL for (i32 i = 0; i < ROWS_PER_THREAD; i++) {
        values[i] = limits[i] = run_of_words(0);
        if (is_active && has_pixels && y + i < height) {
            limits[i] = load_run(ceiling, width, x, y + i, 0);
            values[i] = min_run(load_run(marker, width, x, y + i, 0), limits[i]);
        }
        square[(top + i) * SIDE_RUNS + column] = values[i];
    }
    if (is_first_thread) last_changing_step = 0;
    sync_block();

    for (u32 step = 0; is_active && step < steps && last_changing_step == step; step++) {
        u32 differences = 0;
        if (has_pixels) {
            Run above = widened(square, column, top - 1), level = widened(square, column, top);
            UNROLL for (i32 i = 0; i < ROWS_PER_THREAD; i++) {
                Run below = widened(square, column, top + i + 1), old = values[i];
                Run raised = min_run(max_run(max_run(above, level), below), limits[i]);
                differences |= (raised.x ^ old.x) | (raised.y ^ old.y);
                differences |= (raised.z ^ old.z) | (raised.w ^ old.w);
                values[i] = raised;
                above = level;
                level = below;
            }
        }
        sync_block();
        if (differences != 0) {
            UNROLL for (i32 i = 0; i < ROWS_PER_THREAD; i++) {
                square[(top + i) * SIDE_RUNS + column] = values[i];
            }
            atomic_max(&last_changing_step, step + 1);
        }
        sync_block();
    }

    if (is_active && column > 0 && column < SIDE_RUNS - 1 && top >= HALO && top < SIDE - HALO) {
        UNROLL for (i32 i = 0; i < ROWS_PER_THREAD; i++) {
            if (y + i < height) store_run(grown, width, x, y + i, values[i]);
        }
    }
    if (is_first_thread) {
        changed[block_y() * blocks_x() + block_x()] = last_changing_step;
        if (last_changing_step != 0) atomic_max(last_changing_pass, pass);
    }
}
