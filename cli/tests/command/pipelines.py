"""Inputs and plain answers for the tests of pipelines. The first argument names a function."""

import sys

import imagecodecs
import numpy as np
import tifffile
from scipy import ndimage
from skimage.measure import regionprops
from skimage.morphology import reconstruction

SQUARE = np.ones((3, 3), bool)
CROSS = ndimage.generate_binary_structure(2, 1)


def write_labels():
    """Shapes of every awkward kind, under ids from all over the range."""
    random = np.random.default_rng(0)
    y, x = np.indices((300, 700))
    labels = np.zeros(y.shape, "u4")
    ids = iter(random.choice(2**32 - 2, 200, replace=False) + 1)
    labels[abs(np.hypot(x - 330, y - 150) - 140) < 3] = 2**32 - 1
    for _ in range(150):
        centre, radius = random.integers(0, (700, 300)), random.uniform(0.1, 9)
        labels[(np.hypot(x - centre[0], y - centre[1]) <= radius) & (labels == 0)] = next(ids)
    for row, column in [(0, 0), (127, 127), (128, 128), (299, 699)]:
        labels[row, column] = next(ids)
    labels[250:254, [120, 135]] = next(ids)
    tifffile.imwrite("labels.tif", labels, tile=(64, 64), compression="zlib")
    imagecodecs.imwrite("one.png", (x + y < 9).astype("u1") * 7)


def write_bad_labels():
    for name, rows in [("near", [70]), ("far", [2090]), ("long", range(1040))]:
        labels = np.zeros((2100, 120), "u2")
        labels[10:13, 10:13] = labels[rows, 10] = 5
        imagecodecs.imwrite(f"{name}.png", labels)
    imagecodecs.imwrite("small.png", labels[1:])


def write_grey():
    y, x = np.indices((128, 192))
    discs = np.hypot(x % 64 - 30, y % 64 - 30) < 10
    tifffile.imwrite("slide.tif", np.where(discs, 2056, 100).astype("u2"))


def check_table(path):
    """The table must have a row for each label, with its area, centroid and moments."""
    ids, numbers = np.unique(labels := imagecodecs.imread(path), return_inverse=True)
    table = np.genfromtxt("out/slide/objects.csv", delimiter=",", names=True)
    regions = regionprops(numbers.reshape(labels.shape))
    names = ["area_px", "y_px", "x_px", "bbox_y_px", "bbox_x_px", "extent"]
    expected = [[r.area, *np.add(r.centroid, 0.5), *r.bbox[:2], r.extent] for r in regions]
    found = np.column_stack([table[name] for name in names])
    if "label" in (table.dtype.names or ()):
        assert np.array_equal(np.sort(table["label"]), ids[1:])
        found = found[np.argsort(table["label"])]
    assert len(expected) > 20
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def seeded(mask, seeds):
    kept = ndimage.binary_propagation(seeds & mask, SQUARE, mask)
    return kept


def with_area(mask, least, below=np.inf):
    labels = ndimage.label(mask, SQUARE)[0]
    areas = np.bincount(labels.ravel())[labels]
    kept = mask & (least <= areas) & (areas < below)
    return kept


def write_clumps():
    """The recipe of Teodoro et al. before its watershed, on the slide with some blood added."""
    colours = imagecodecs.imread("slide.tif")[..., :3].copy()
    colours[40:50, 50:100] = colours[80:90, 50:100] = (90, 20, 40)
    colours[42, 60] = (90, 10, 40)
    imagecodecs.imwrite("slide.png", colours)
    red, green, blue = np.moveaxis(colours.astype(int), 2, 0)
    blood = seeded(red > 4 * green, red > 5 * green) & (red > blue)

    darkness = 255 - red
    octagon = np.add.outer(*[abs(np.arange(-9, 10))] * 2) <= 14
    eroded = ndimage.grey_erosion(darkness, footprint=octagon, mode="constant", cval=255)
    opened = ndimage.grey_dilation(eroded, footprint=octagon, mode="constant", cval=0)
    peaks = darkness - reconstruction(opened, darkness)
    seeds = with_area(ndimage.binary_fill_holes(peaks > 80), 11, 1000)
    filled = ndimage.binary_fill_holes(seeded(peaks > 45, seeds) & ~blood)
    tidied = ndimage.binary_dilation(ndimage.binary_erosion(filled, CROSS, border_value=1), CROSS)
    clumps = ndimage.binary_dilation(with_area(tidied, 30), CROSS)
    tifffile.imwrite("clumps.tif", ndimage.label(clumps, SQUARE)[0])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
