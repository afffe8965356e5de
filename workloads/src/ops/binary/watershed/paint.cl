// From links to labels. Both kernels have a thread for each four pixels, in row order.

// Puts each object's label in its peak's mark, and makes every link a child of its peak.
KERNEL void find_first_pixels(GLOBAL const u32* RESTRICT links, u32 width, u32 area,
                              GLOBAL u32* parents, GLOBAL u32* marks) {
    u32 first = global_x() * 4;
    if (first >= area) return;
    u32x4 loaded = ((GLOBAL const u32x4*)links)[global_x()];
    u32 five[5] = {first ? links[first - 1] : NONE, loaded.x, loaded.y, loaded.z, loaded.w};
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        u32 pixel = first + i, link = five[i + 1];
        // Only the first pixel with each link matters, and most others are easily ruled out.
        if (pixel >= area || link == NONE || link == five[i]) continue;
        if (pixel >= width && link == links[pixel - width]) continue;
        GLOBAL u32* label = &marks[flatten(parents, link)];
        if (pixel + 1 < peek(label)) atomic_min(label, pixel + 1);
    }
}

KERNEL void replace_links(GLOBAL u32x4* RESTRICT links, u32 area,
                          GLOBAL const u32* RESTRICT parents, GLOBAL const u32* RESTRICT marks) {
    u32 first = global_x() * 4;
    if (first >= area) return;
    u32x4 loaded = links[global_x()];
    u32 four[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        four[i] = first + i < area && four[i] != NONE ? marks[parents[four[i]]] : 0;
    }
    links[global_x()] = make_u32x4(four[0], four[1], four[2], four[3]);
}
