"""Draws black objects on white into `slide.tif`: draw.py tangles | draw.py discs COLUMNS ROWS"""

import sys

import numpy as np
import tifffile


def tangles():
    """Patches of noise, sparse to dense: corner contacts, spurs, holes, and islands in holes."""
    rows, columns = np.indices((1031, 1290))
    mask = np.random.default_rng(1).random(rows.shape) < rows / 1100
    mask &= (rows % 47 < 44) & (columns % 53 < 50) & (abs(columns - 512) < 150)
    mask[-20:, -20:] = (rows + columns)[-20:, -20:] % 2 == 0
    return mask


def discs(columns, rows):
    """A grid of the smallest discs."""
    disc = np.array([[0, 1, 0, 0], [1, 1, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]], dtype=bool)
    return np.tile(disc, (rows, columns))


if __name__ == "__main__":
    drawn = tangles() if sys.argv[1] == "tangles" else discs(int(sys.argv[2]), int(sys.argv[3]))
    pixels = np.dstack([~drawn * np.uint8(255)] * 3)
    tifffile.imwrite("slide.tif", pixels, photometric="rgb", tile=(256, 256))
