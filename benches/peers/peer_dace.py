"""The six steps of the fusion benchmark in DaCe: auto|tuned PIXEL SIDE RUNS [cuda:N].

Reads `input` and `expected` in the current folder, and writes each run's milliseconds to `times`.
The input is mirrored outwards before the clock starts, so DaCe pays nothing for borders.
"""

# A tasklet declares its variables with `<<` and `>>`, which Python's checkers cannot follow.
# ruff: noqa: F821
# mypy: disable-error-code="name-defined, valid-type, has-type, index, untyped-decorator"

import json
import sys
import time
from pathlib import Path
from typing import Any

import dace
import numpy as np
from dace.transformation.auto import auto_optimize as auto
from dace.transformation.dataflow import MapFusionVertical

MODE, PIXEL, SIDE, RUNS = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
DTYPE = {"u8": np.uint8, "u16": np.uint16, "f32": np.float32}[PIXEL]
STORED = dace.typeclass(DTYPE)
TOP = {"u8": 255, "u16": 65535, "f32": 1 << 30}[PIXEL]


@dace.program
def chain(image: STORED[SIDE + 6, SIDE + 6], kept: STORED[SIDE, SIDE]) -> None:
    stretched = np.ndarray((SIDE + 6, SIDE + 6), STORED)
    blurred = np.ndarray((SIDE + 4, SIDE + 4), STORED)
    edges = np.ndarray((SIDE + 2, SIDE + 2), STORED)
    strong = np.ndarray((SIDE + 2, SIDE + 2), STORED)
    thick = np.ndarray((SIDE, SIDE), STORED)
    for y, x in dace.map[0 : SIDE + 6, 0 : SIDE + 6]:
        with dace.tasklet:
            a << image[y, x]
            out >> stretched[y, x]
            out = min(max(a - 16, 0) * 5 / 4, TOP)
    for y, x in dace.map[0 : SIDE + 4, 0 : SIDE + 4]:
        with dace.tasklet:
            nw << stretched[y, x]
            n << stretched[y, x + 1]
            ne << stretched[y, x + 2]
            w << stretched[y + 1, x]
            a << stretched[y + 1, x + 1]
            e << stretched[y + 1, x + 2]
            sw << stretched[y + 2, x]
            s << stretched[y + 2, x + 1]
            se << stretched[y + 2, x + 2]
            out >> blurred[y, x]
            out = (nw + ne + sw + se + 2 * (n + w + e + s) + 4 * a) / 16
    for y, x in dace.map[0 : SIDE + 2, 0 : SIDE + 2]:
        with dace.tasklet:
            n << blurred[y, x + 1]
            w << blurred[y + 1, x]
            e << blurred[y + 1, x + 2]
            s << blurred[y + 2, x + 1]
            out >> edges[y, x]
            out = min(abs(e - w) + abs(s - n), TOP)
    for y, x in dace.map[0 : SIDE + 2, 0 : SIDE + 2]:
        with dace.tasklet:
            a << edges[y, x]
            out >> strong[y, x]
            out = max(a - 4, 0)
    for y, x in dace.map[0:SIDE, 0:SIDE]:
        with dace.tasklet:
            n << strong[y, x + 1]
            w << strong[y + 1, x]
            a << strong[y + 1, x + 1]
            e << strong[y + 1, x + 2]
            s << strong[y + 2, x + 1]
            out >> thick[y, x]
            out = max(max(max(a, w), max(e, n)), s)
    for y, x in dace.map[0:SIDE, 0:SIDE]:
        with dace.tasklet:
            a << thick[y, x]
            out >> kept[y, x]
            out = a if a > 40 else 0


def optimised(on_gpu: bool) -> Any:
    graph, device = chain.to_sdfg(), dace.DeviceType.GPU if on_gpu else dace.DeviceType.CPU
    if MODE == "auto":
        return auto.auto_optimize(graph, device, use_gpu_storage=on_gpu)
    # That fuses stencils too, and so computes each pixel of the first step many times over.
    # This fuses only each point step into the step before it.
    graph.apply_transformations_repeated(MapFusionVertical)
    if on_gpu:
        auto.apply_gpu_storage(graph)
        graph.apply_gpu_transformations()
    graph.simplify()
    auto.make_transients_persistent(graph, device)
    return graph


def main() -> None:
    image, expected = (
        np.fromfile(name, DTYPE).reshape(SIDE, SIDE) for name in ("input", "expected")
    )
    on_gpu = len(sys.argv) > 5
    arrays: Any = np
    if on_gpu:
        import cupy

        arrays = cupy
        cupy.cuda.Device(int(sys.argv[5].removeprefix("cuda:"))).use()
    compiled = optimised(on_gpu).compile()
    padded, kept = arrays.asarray(np.pad(image, 3, "reflect")), arrays.zeros((SIDE, SIDE), DTYPE)
    compiled(image=padded, kept=kept)
    if not bool((kept == arrays.asarray(expected)).all()):
        sys.exit("DaCe's result differs from Hetra's")

    # This skips DaCe's conversion of the arguments. The code itself waits for the GPU.
    arguments = compiled.construct_arguments(image=padded, kept=kept)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        compiled.fast_call(*arguments)
        times.append((time.perf_counter() - start) * 1e3)
    Path("times").write_text(json.dumps(times))


if __name__ == "__main__":
    main()
