// The negative of the erosion by a disk, chord by chord as on the CPU. `margin` is at least `radius`.
//
// Rows beyond the image repeat the nearest one, whose pixels lie in the disk anyway.
KERNEL void erode_and_negate(GLOBAL const u8* RESTRICT image, GLOBAL u8* RESTRICT result,
                             i32 width, i32 height, i32 margin, i32 radius,
                             GLOBAL const u8* RESTRICT half_heights) {
    // The end words of every thread's run. Two sets, used in turn, need only one barrier a step.
    SHARED u32 firsts[2][STRIP_ROWS][STRIP_RUNS], lasts[2][STRIP_ROWS][STRIP_RUNS];
    i32 lane = thread_x(), row = thread_y();
    i32 x = strip_start(margin) + lane * RUN, y = min((i32)global_y(), height - 1);

    Run chord = load_run(image, width, x, y, 255), disk = chord;
    i32 half_height = 0;
    for (i32 step = 0; step <= radius; step++) {
        firsts[step & 1][row][lane] = disk.x;
        lasts[step & 1][row][lane] = disk.w;
        while (half_height < half_heights[step]) {
            half_height++;
            chord = min_run(chord, load_run(image, width, x, max(y - half_height, 0), 255));
            chord = min_run(chord, load_run(image, width, x, min(y + half_height, height - 1), 255));
        }
        sync_block();
        Run left = left_of(disk, lasts[step & 1][row][(lane - 1) & (STRIP_RUNS - 1)]);
        Run right = right_of(disk, firsts[step & 1][row][(lane + 1) & (STRIP_RUNS - 1)]);
        disk = step == 0 ? chord : min_run(min_run(left, right), chord);
    }
    if (lane * RUN >= margin && lane * RUN < STRIP_SPAN - margin && (i32)global_y() < height) {
        store_run(result, width, x, y, make_u32x4(~disk.x, ~disk.y, ~disk.z, ~disk.w));
    }
}
