#!/usr/bin/env python3
"""Time each library that can decode a file into RGB pixels, on one thread.

Reads a path from each line of standard input, and answers with {library: CPU seconds}.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import imagecodecs
import openslide
import tifffile

cv2.setNumThreads(1)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def with_openslide(path: str) -> object:
    with openslide.OpenSlide(path) as slide:
        return slide.read_region((0, 0), 0, slide.dimensions)


def readers(path: str) -> dict[str, Callable[[str], object]]:
    found: dict[str, Callable[[str], object]] = {}
    if not path.endswith(".tif"):
        found["imagecodecs"] = imagecodecs.imread
    else:
        found["tifffile"] = lambda path: tifffile.imread(path, maxworkers=1)
    # OpenCV's TIFF library is built without these.
    if not Path(path).name.startswith(("JPEG 2000", "zstd")):
        found["OpenCV"] = lambda path: cv2.imread(path, cv2.IMREAD_COLOR)
    if openslide.OpenSlide.detect_format(path):
        found["OpenSlide"] = with_openslide
    return found


def seconds(read: Callable[[str], object], path: str) -> float:
    start = time.process_time()
    pixels = read(path)
    elapsed = time.process_time() - start
    if pixels is None:
        raise RuntimeError(f"cannot read {path}")
    return elapsed


if __name__ == "__main__":
    for line in sys.stdin:
        path = line.rstrip("\n")
        print(
            json.dumps({name: seconds(read, path) for name, read in readers(path).items()}),
            flush=True,
        )
