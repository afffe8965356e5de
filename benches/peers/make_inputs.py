#!/usr/bin/env python3
"""Write the inputs of the benchmarks into a folder: every codec, or the hardest slides."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

TILE = (256, 256)
MPP = 0.25
NUCLEUS, STROMA = (60, 40, 120), (235, 190, 215)


def write_tiff(path: Path, pixels: np.ndarray, **options: Any) -> None:
    resolution = (1e4 / MPP, 1e4 / MPP)
    tifffile.imwrite(
        path, pixels, resolution=resolution, resolutionunit="centimeter", metadata=None, **options
    )


def write_codecs(folder: Path, pixels: np.ndarray) -> None:
    """The same pixels in each form that Hetra reads."""
    tiffs: dict[str, dict[str, Any]] = {
        "JPEG tiles": {"compression": "jpeg", "compressionargs": {"level": 85}},
        "JPEG 2000 tiles": {
            "compression": 33005,
            "compressionargs": {"level": 40},
            "description": "Aperio Image Library|MPP = 0.25",
        },
        "deflate tiles": {"compression": "deflate", "predictor": True},
        "zstd tiles": {"compression": "zstd", "predictor": True},
        "LZW tiles": {"compression": "lzw", "predictor": True},
        "PackBits tiles": {"compression": "packbits"},
        "plain tiles": {},
    }
    for name, options in tiffs.items():
        write_tiff(folder / f"{name}.tif", pixels, tile=TILE, **options)
    write_tiff(folder / "deflate strips.tif", pixels, **tiffs["deflate tiles"])
    (folder / "PNG.png").write_bytes(imagecodecs.png_encode(pixels, level=3))
    (folder / "JPEG.jpg").write_bytes(imagecodecs.jpeg8_encode(pixels, level=85))


def hard_slides(height: int, width: int) -> Iterator[tuple[str, np.ndarray]]:
    y, x = np.ogrid[:height, :width]
    random = np.random.default_rng(1)

    def painted(is_dark: np.ndarray) -> np.ndarray:
        return np.array([STROMA, NUCLEUS], np.uint8)[is_dark.astype(np.uint8)]

    def discs(pitch: int, radius: float) -> np.ndarray:
        return (x % pitch - pitch / 2) ** 2 + (y % pitch - pitch / 2) ** 2 <= radius**2

    yield "noise", random.integers(256, size=(height, width, 3), dtype=np.uint8)
    coarse = random.random((height // 4 + 1, width // 4 + 1)) < 0.5
    yield "coarse noise", painted(coarse[y // 4, x // 4])
    yield "solid blob", painted((2 * x / width - 1) ** 2 + (2 * y / height - 1) ** 2 < 0.9)
    # Unlike the solid blob, this stands out from its local background everywhere.
    yield "blob with holes", painted(~discs(64, 24))
    yield "smallest nuclei", painted(discs(18, 7.2))
    yield "specks", painted(discs(6, 1.5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["codecs", "hard"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--like", type=Path, required=True, help="gives the pixels, or the size")
    args = parser.parse_args()
    pixels = tifffile.imread(args.like)
    if args.kind == "codecs":
        write_codecs(args.folder, pixels)
        return
    for name, slide in hard_slides(*pixels.shape[:2]):
        options = {"compression": "jpeg", "compressionargs": {"level": 85}}
        write_tiff(args.folder / f"{name}.tif", slide, tile=TILE, **options)


if __name__ == "__main__":
    main()
