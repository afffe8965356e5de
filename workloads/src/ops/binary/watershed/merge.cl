// Merges shallow objects in rounds, as in Boruvka's algorithm.
//
// An *edge* joins a saddle to a higher neighbour. Edges have the order in which the definition
// takes them. In a round, each object that rises no more than `depth` above its first edge merges
// across it. The definition does the same when it reaches that edge, so the results agree. Each
// round at least halves the number of such objects.
//
// Both kernels stride over their part of the list, with a grid of any size.

// Eight times the saddle, plus the neighbour's cell with the centre left out.
DEVICE u32 make_edge(u32 saddle, u32 cell) { return saddle * 8 + cell - (cell > CENTRE); }
DEVICE u32 saddle_of(u32 edge) { return edge / 8; }
DEVICE u32 cell_of(u32 edge) { return edge % 8 + (edge % 8 >= CENTRE); }

// Keeps the first edge of an object in its peak's mark, if the object is shallow there.
DEVICE bool offer(GLOBAL const u16* heights, GLOBAL u32* marks, u32 peak, u32 edge, u32 level,
                  u32 depth) {
    if (heights[peak] - level > depth) return false;
    for (u32 held = NONE;;) {
        u32 found = atomic_cas(&marks[peak], held, edge);
        if (found == held) return true;
        u32 found_level = heights[saddle_of(found)];
        if (found_level > level || (found_level == level && found < edge)) return true;
        held = found;
    }
}

KERNEL void choose_edges(GLOBAL const u16* RESTRICT heights, u32 width, u32 height,
                         GLOBAL const u32* RESTRICT links, GLOBAL u32* parents, GLOBAL u32* marks,
                         GLOBAL u32* RESTRICT list, GLOBAL Progress* progress, u32 depth,
                         u32 round) {
    u32 saddles = progress->saddles;
    for (u32 slot = global_x(); slot < saddles; slot += blocks_x() * threads_x()) {
        u32 saddle = list[slot];
        if (saddle == NONE) continue;
        u32 x = saddle % width, y = saddle / width, level = heights[saddle];
        u32 own = find_root(parents, links[saddle]);
        bool offered = false;
        for (u32 cell = 0; cell < 9; cell++) {
            if (x + cell % 3 - 1 >= width || y + cell / 3 - 1 >= height) continue;
            u32 neighbour = neighbour_of(saddle, cell, width);
            if (!is_higher(heights[neighbour], cell, level)) continue;
            u32 other = find_root(parents, links[neighbour]);
            if (other == own) continue;
            offered |= offer(heights, marks, own, make_edge(saddle, cell), level, depth);
            offered |= offer(heights, marks, other, make_edge(saddle, cell), level, depth);
        }
        // Objects only grow, so a saddle with nothing to offer never has anything again.
        if (!offered) list[slot] = NONE;
        GLOBAL u32* last_busy_round = &progress->last_busy_round;
        if (offered && peek(last_busy_round) != round) atomic_xchg(last_busy_round, round);
    }
}

// Leaves every peak's mark clear.
KERNEL void merge_across_edges(GLOBAL const u16* RESTRICT heights, u32 width, u32 height,
                               GLOBAL const u32* RESTRICT links, GLOBAL u32* parents,
                               GLOBAL u32* RESTRICT marks, GLOBAL const u32* RESTRICT list,
                               GLOBAL const Progress* progress) {
    for (u32 slot = global_x(); slot < progress->peaks; slot += blocks_x() * threads_x()) {
        u32 peak = list[width * height - 1 - slot], edge = marks[peak];
        if (edge == NONE) continue;
        marks[peak] = NONE;
        u32 lower = links[saddle_of(edge)];
        u32 higher = links[neighbour_of(saddle_of(edge), cell_of(edge), width)];
        do {
            u32 a = find_root(parents, lower), b = find_root(parents, higher);
            bool a_is_higher = heights[a] + (a < b) > heights[b];
            lower = a_is_higher ? b : a;
            higher = a_is_higher ? a : b;
        } while (lower != higher && atomic_cas(&parents[lower], lower, higher) != lower);
    }
}
