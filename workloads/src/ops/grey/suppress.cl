// Four pixels of a run.
DEVICE u32 suppress_four(u32 values, u32 references, u32 share) {
    u32 kept = 0;
    UNROLL for (u32 shift = 0; shift < 32; shift += 8) {
        u32 value = values >> shift & 255, reference = references >> shift & 255;
        kept |= (value * 256 > reference * share ? value : 0) << shift;
    }
    return kept;
}

KERNEL void suppress(GLOBAL const Run* image, GLOBAL const Run* reference,
                     GLOBAL Run* RESTRICT kept, u64 pixels, u32 share) {
    u64 i = global_x();
    if (i * RUN >= pixels) return;
    Run a = image[i], b = reference[i];
    kept[i] = make_u32x4(suppress_four(a.x, b.x, share), suppress_four(a.y, b.y, share),
                         suppress_four(a.z, b.z, share), suppress_four(a.w, b.w, share));
}
