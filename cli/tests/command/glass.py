"""Write a slide that is mostly noisy glass, at 0.5 microns a pixel, with and without a pyramid.

Usage: glass.py faint|biopsy. It writes pyramid.tif and flat.tif, whose full images are equal.
"""

import sys

import cv2
import numpy as np
import tifffile

HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])


def stain_disc(image, x, y, radius, levels):
    rows, columns = np.ogrid[-20:21, -20:21]
    patch = image[y - 20 : y + 21, x - 20 : x + 21]
    inside = rows**2 + columns**2 <= radius**2
    patch[inside] = patch[inside] * 10 ** (-levels / 170 * HAEMATOXYLIN)


def glass(side):
    patch = np.random.default_rng(1).integers(241, 246, (256, 256, 3), np.uint8)
    patch[100, 100] = 190
    return np.tile(patch, (side // 256, side // 256, 1))


def faint():
    """Four lone nuclei near the least area and contrast, each at another phase of the pyramid."""
    image = glass(2048)
    for phase, (x, y) in enumerate([(640, 640), (1664, 640), (640, 1664), (1664, 1664)]):
        stain_disc(image, x + phase, y + phase, 4, 27)
    return image


def biopsy():
    """Nine dark and nine pale nuclei, whose threshold is well above the floor."""
    image = glass(2048)
    for index in range(18):
        stain_disc(image, 1300 + index % 6 * 30, 700 + index // 6 * 30, 7, [150, 60][index % 2])
    return image


def write(name, image, downsamples):
    with tifffile.TiffWriter(name) as file:
        file.write(image, tile=(256, 256), resolution=(2e4, 2e4), resolutionunit="centimeter")
        for by in downsamples:
            level = cv2.resize(image, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)
            quality = {"level": 65}
            file.write(
                level, tile=(128, 128), subfiletype=1, compression="jpeg", compressionargs=quality
            )


if __name__ == "__main__":
    pixels = {"faint": faint, "biopsy": biopsy}[sys.argv[1]]()
    write("pyramid.tif", pixels, [4, 16])
    write("flat.tif", pixels, [])
