KERNEL void subtract(GLOBAL const Run* image, GLOBAL const Run* background,
                     GLOBAL Run* RESTRICT difference, u64 pixels) {
    u64 i = global_x();
    if (i * RUN >= pixels) return;
    // No byte of `b` exceeds its byte of `a`, so none borrows from the next.
    Run a = image[i], b = min_run(a, background[i]);
    difference[i] = make_u32x4(a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w);
}
