#!/usr/bin/env python3
"""Draw tissue and the worst cases for it to be compared with, at 0.25 microns a pixel.

Each case gets a folder. `read` holds the RGB bytes of a square. Any other file replaces the result
of the step that it is named after, where the steps before would soften the case.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

GLASS = (243, 243, 243)
CYTOPLASM = (230, 190, 220)
NUCLEUS = (70, 40, 130)
CELL = 512

Case = tuple[str, np.ndarray, dict[str, np.ndarray]]


def mosaic(images: list[Path], side: int) -> np.ndarray:
    cells = [tifffile.imread(path, key=0)[..., :3] for path in images]
    cells = [
        np.pad(cell, ((0, CELL), (0, CELL), (0, 0)), "reflect")[:CELL, :CELL] for cell in cells
    ]
    across = range(-(-side // CELL))
    rows = [np.hstack([cells[(3 * y + x) % len(cells)] for x in across]) for y in across]
    return np.vstack(rows)[:side, :side]


def spiral(side: int) -> np.ndarray:
    """One corridor, a pixel wide, from the top left corner to the centre."""
    y, x = np.ogrid[:side, :side]
    ring = np.minimum(np.minimum(x, y), side - 1 - np.maximum(x, y))
    # Each ring is cut below its top left corner, and bridged to the next one there.
    return (ring % 2 == 0) ^ ((x == ring) & (y == x + 1))


def stained(is_nucleus: np.ndarray) -> np.ndarray:
    return np.where(is_nucleus[..., None], NUCLEUS, CYTOPLASM)


def packed(mask: np.ndarray) -> np.ndarray:
    return np.packbits(mask, axis=1, bitorder="little")


def cases(images: list[Path], side: int) -> Iterator[Case]:
    y, x = np.ogrid[:side, :side]
    tissue = mosaic(images, side)
    yield "dense", tissue, {}

    islands = (x % CELL - CELL // 2) ** 2 + (y % CELL - CELL // 2) ** 2 < 0.1 * CELL**2 / np.pi
    yield "sparse", np.where(islands[..., None], tissue, GLASS), {}

    random = np.random.default_rng(1)
    coins = packed(random.integers(2, size=(side, side)))
    steps = {"threshold": coins, "open_mask": coins}
    yield "noise", random.integers(256, size=(side, side, 3)), steps

    thin = spiral(side)
    ceiling, marker = 200 * thin, 200 * (x + y == 0)
    steps = {"smooth": ceiling, "open": marker, "open_mask": packed(thin)}
    yield "spiral", stained(thin), steps

    # An even stain would count as background. Pinholes prevent that, and are then filled.
    inside = (np.minimum(x, y) >= 8) & (np.maximum(x, y) < side - 8)
    yield "blob", stained(inside & ((x % 32 >= 5) | (y % 32 >= 5))), {}

    # The smallest discs that count as nuclei, as close as they can be told apart.
    discs = (x % 15 - 7) ** 2 + (y % 15 - 7) ** 2 <= 42
    yield "tiny", stained(discs), {"threshold": packed(discs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--side", type=int, required=True, help="a multiple of 64")
    args = parser.parse_args()
    for name, pixels, replacements in cases(args.images, args.side):
        folder = args.out / name
        folder.mkdir()
        for step, result in {"read": pixels, **replacements}.items():
            result.astype(np.uint8).tofile(folder / step)


if __name__ == "__main__":
    main()
