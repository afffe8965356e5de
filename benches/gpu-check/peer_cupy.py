#!/usr/bin/env python3
"""Time CuPy on the inputs that `operations --save` left, with that benchmark's settings and method.

CuPy has no reconstruction, watershed or object shapes. Its distances and holes have no size limit,
and its statistics are only each object's area, sum and sum of squares.
"""

import argparse
import importlib
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

Call = Callable[[], object]

SLOW_SECONDS = 0.02
"""A call that takes longer is a round by itself."""


def operations(xp: Any, ndimage: Any, saved: Path, side: int) -> dict[str, Call]:
    def image(name: str, dtype: str = "uint8") -> Any:
        return xp.asarray(np.fromfile(saved / name, dtype).reshape(side, side))

    def mask(name: str) -> Any:
        rows = np.fromfile(saved / name, "uint8").reshape(side, -1)
        return xp.asarray(np.unpackbits(rows, axis=1, count=side, bitorder="little").astype(bool))

    def disk(radius: int) -> Any:
        y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
        return xp.asarray(x * x + y * y <= radius * radius)

    pixels = xp.asarray(np.fromfile(saved / "read", "uint8").reshape(side, side, 3))
    stain, smoothed, opened, peaks = map(image, ["deconvolve", "smooth", "open", "subtract"])
    base, squares = image("reconstruct_within"), image("distance", "uint16")
    candidates, filled = mask("threshold"), mask("fill_holes")
    tidied, clumps = mask("open_mask"), mask("area_filter")
    red, green, blue = (pixels[..., channel] for channel in range(3))
    density = xp.asarray(-np.log10(np.arange(1, 257, dtype="float32") / 256))
    eight = [[True] * 3] * 3
    labels = ndimage.label(clumps, eight)[0]
    blur = partial(ndimage.gaussian_filter, sigma=0.5, mode="mirror", truncate=3)
    single_precision = {} if xp is np else {"float64_distances": False}

    def deconvolve() -> Any:
        amount = density[red] * 180 + density[green] * 15 - density[blue] * 60
        return amount.clip(0, 255).astype("uint8")

    def reconstruct_within() -> Any:
        grown = xp.minimum(opened, smoothed)
        for _ in range(8):
            grown = xp.minimum(ndimage.maximum_filter(grown, size=3), smoothed)
        return grown

    def area_filter() -> Any:
        components = ndimage.label(tidied, eight)[0]
        areas = xp.bincount(components[tidied], minlength=1)
        return (areas >= 30)[components]

    def gradient() -> Any:
        slopes = [ndimage.sobel(stain, axis, output=xp.float32, mode="mirror") for axis in (0, 1)]
        return (xp.hypot(*slopes) / 4).clip(0, 255).astype("uint8")

    def statistics() -> Any:
        # Far faster than `ndimage.mean` and its like, which search the labels for each pixel.
        owners, levels = labels[clumps], stain[clumps].astype("float64")
        return [xp.bincount(owners, weights) for weights in (None, levels, levels * levels)]

    def histogram() -> Any:
        is_tissue = xp.minimum(xp.minimum(red, green), blue) <= 220
        return xp.bincount(peaks[is_tissue], minlength=256)

    return {
        "deconvolve": deconvolve,
        "smooth": partial(blur, stain),
        "open": partial(ndimage.grey_opening, smoothed, footprint=disk(14)),
        "reconstruct_within": reconstruct_within,
        "subtract": lambda: smoothed - base,
        "histogram": histogram,
        "threshold": lambda: peaks > 30,
        "fill_holes": partial(ndimage.binary_fill_holes, candidates),
        "open_mask": partial(ndimage.binary_opening, filled, disk(2)),
        "area_filter": area_filter,
        "label": partial(ndimage.label, clumps, eight),
        "distance": partial(ndimage.distance_transform_edt, clumps, **single_precision),
        "smooth_distance": lambda: blur(xp.sqrt(squares.astype("float32"))),
        "gradient": gradient,
        "statistics": statistics,
    }


def seconds_each(call: Call, calls: int, wait: Call) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - started) / calls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["CuPy", "SciPy"], help="SciPy serves for a rehearsal")
    parser.add_argument("saved", type=Path)
    for number in ["side", "rounds", "calls"]:
        parser.add_argument(number, type=int)
    args = parser.parse_args()

    on_gpu = args.library == "CuPy"
    xp = importlib.import_module("cupy" if on_gpu else "numpy")
    ndimage = importlib.import_module("cupyx.scipy.ndimage" if on_gpu else "scipy.ndimage")
    wait: Call = xp.cuda.runtime.deviceSynchronize if on_gpu else lambda: None
    print(args.library, "version", xp.__version__, flush=True)

    status = 0
    for name, call in operations(xp, ndimage, args.saved, args.side).items():
        try:
            # The first call compiles.
            warm = [seconds_each(call, 1, wait) for _ in range(2)][-1]
            calls = 1 if warm > SLOW_SECONDS else args.calls
            times = [1e3 * seconds_each(call, calls, wait) for _ in range(args.rounds)]
            spread = f"{median(times):.4f} ({min(times):.4f} to {max(times):.4f})"
            print(f"{name:<20}{spread}", flush=True)
        except Exception:  # noqa: BLE001 - the other operations must still be timed
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
