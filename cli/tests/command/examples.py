"""Paints slide.tif for an example pipeline, with nuclei whose places and levels are known."""

import sys

import numpy as np
import tifffile

Y, X = np.mgrid[:200, :400] + 0.5
# The last two touch.
CENTRES = [(40, 50), (125, 130), (200, 60), (260, 150), (330, 64), (349, 64)]
DISKS = [np.hypot(X - x, Y - y) < 11 for x, y in CENTRES]
NOISE = np.random.default_rng(1).normal(size=X.shape)

if sys.argv[1] == "dab":
    haematoxylin, dab = np.array([[0.65, 0.70, 0.29], [0.27, 0.57, 0.78]])
    brown = 0.6 * np.any([DISKS[index] for index in (1, 4, 5)], axis=0)
    blue = 0.05 + 0.4 * np.any(DISKS, axis=0) + 0.01 * NOISE
    density = np.multiply.outer(brown, dab / np.linalg.norm(dab))
    density += np.multiply.outer(blue, haematoxylin / np.linalg.norm(haematoxylin))
    tifffile.imwrite("slide.tif", np.rint(255 * 10**-density).clip(0, 255).astype(np.uint8))
else:
    # The background ends up brighter than the first nucleus.
    image = 200 + 4 * X + 1000 * np.any(DISKS, axis=0) + 10 * NOISE
    image[7::23, 5::31] = 4095
    tifffile.imwrite("slide.tif", image.astype(np.uint16))
