#!/usr/bin/env python3
"""Single operations from public libraries, on one thread, timed on request.

The folder holds the input and the result of each of Hetra's steps, as `steps.rs` lists them, with
lengths doubled. A line `choose STEP` tries every library that has the step, checks its result, and
answers with the fastest. A line `time` runs that one again. Each answer is a line of JSON.

Libraries get their inputs in the types that suit them, and the conversion is not timed.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cc3d
import cv2
import diplib as dip
import edt
import numpy as np
import SimpleITK as sitk
from peer_pipeline import FEATURES, fill_holes, haematoxylin, open_with_disk, reconstruct
from scipy import ndimage
from skimage.segmentation import watershed

sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)

MIN_AREA = 120
DISTANCE_LIMIT = 24
UNITS_PER_PIXEL = 128
SQUARE: np.ndarray = np.ones((3, 3), np.uint8)


@dataclass
class Contest:
    """The calls that do a step, and whether a result is Hetra's, where the definitions agree."""

    calls: dict[str, Callable[[], Any]]
    agrees: Callable[[np.ndarray], Any] | None = None


def within(tolerance: float, expected: np.ndarray) -> Callable[[np.ndarray], Any]:
    return lambda found: np.abs(found.astype(np.float32) - expected).max() <= tolerance


@dataclass
class Steps:
    """A method for each step. `folder / STEP` is what the next steps take, `own` Hetra's result."""

    folder: Path
    side: int

    def plane(self, name: str, dtype: type = np.uint8) -> np.ndarray:
        return np.fromfile(self.folder / name, dtype).reshape(self.side, -1)

    def mask(self, name: str) -> np.ndarray:
        return np.unpackbits(self.plane(name), axis=1, bitorder="little")

    def colours(self) -> np.ndarray:
        return self.plane("read").reshape(self.side, self.side, 3)

    def deconvolve(self) -> Contest:
        rgb = self.colours()

        def opencv() -> np.ndarray:
            return cv2.convertScaleAbs(cv2.max(haematoxylin(rgb), 0), alpha=170)

        return Contest({"OpenCV": opencv}, within(1, self.plane("own")))

    def smooth(self) -> Contest:
        stain = self.plane("deconvolve")
        calls = {"OpenCV": lambda: cv2.GaussianBlur(stain, (7, 7), 1)}
        return Contest(calls, within(2, self.plane("own")))

    def open(self) -> Contest:
        image = self.plane("smooth")
        y, x = np.ogrid[-28:29, -28:29]
        disk = dip.SE(dip.Image(x * x + y * y <= 28**2))
        calls = {
            "OpenCV": lambda: open_with_disk(image, 28),
            "DIPlib": lambda: dip.Dilation(dip.Erosion(image, disk), disk),
        }
        return Contest(calls, within(0, self.plane("own")))

    def reconstruct(self) -> Contest:
        marker, ceiling = self.plane("open"), self.plane("smooth")
        images = sitk.GetImageFromArray(marker), sitk.GetImageFromArray(ceiling)
        calls = {
            "DIPlib": lambda: reconstruct(marker, ceiling),
            "SimpleITK": lambda: sitk.GetArrayFromImage(
                sitk.ReconstructionByDilation(*images, fullyConnected=True)
            ),
        }
        return Contest(calls, within(0, self.plane("own")))

    def reconstruct_within(self) -> Contest:
        marker, ceiling = self.plane("open"), self.plane("smooth")

        def opencv() -> np.ndarray:
            grown, dilated = cv2.min(marker, ceiling), None
            for _ in range(16):
                dilated = cv2.dilate(grown, SQUARE, dilated)
                cv2.min(dilated, ceiling, grown)
            return grown

        return Contest({"OpenCV": opencv}, within(0, self.plane("own")))

    def subtract(self) -> Contest:
        image, base = self.plane("smooth"), self.plane("reconstruct_within")
        return Contest({"OpenCV": lambda: cv2.subtract(image, base)}, within(0, self.plane("own")))

    def histogram(self) -> Contest:
        peaks, rgb = self.plane("subtract"), self.colours()

        def opencv() -> np.ndarray:
            tissue = cv2.bitwise_not(cv2.inRange(rgb, np.full(3, 221), np.full(3, 255)))
            return cv2.calcHist([peaks], [0], tissue, [256], [0, 256]).ravel()

        return Contest({"OpenCV": opencv}, within(1, np.fromfile(self.folder / "own", np.uint32)))

    def threshold(self) -> Contest:
        peaks = self.plane("subtract")
        calls = {"OpenCV": lambda: cv2.threshold(peaks, 30, 1, cv2.THRESH_BINARY)[1]}
        return Contest(calls, within(0, self.mask("own")))

    def fill_holes(self) -> Contest:
        """The libraries fill holes of any size."""
        mask = self.mask("threshold")
        flags = mask > 0
        return Contest({"OpenCV": lambda: fill_holes(mask), "DIPlib": lambda: dip.FillHoles(flags)})

    def open_mask(self) -> Contest:
        mask = self.mask("fill_holes")
        return Contest({"OpenCV": lambda: open_with_disk(mask, 4)}, within(0, self.mask("own")))

    def area_filter(self) -> Contest:
        mask = self.mask("open_mask")
        flags = mask > 0

        def opencv() -> np.ndarray:
            _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
            is_kept = statistics[:, cv2.CC_STAT_AREA] >= MIN_AREA
            is_kept[0] = False
            return is_kept.take(labels)

        calls = {
            "OpenCV": opencv,
            "DIPlib": lambda: dip.BinaryAreaOpening(flags, MIN_AREA, 2),
            "cc3d": lambda: cc3d.dust(flags, MIN_AREA, connectivity=8),
        }
        return Contest(calls, within(0, self.mask("own")))

    def label(self) -> Contest:
        mask, own = self.mask("area_filter"), self.plane("own", np.uint32)
        flags = mask > 0

        def agrees(found: np.ndarray) -> Any:
            renamed: np.ndarray = np.zeros(int(found.max()) + 1, np.uint32)
            renamed[found] = own
            return np.array_equal(renamed[found], own) and len(set(renamed)) == len(renamed)

        calls = {
            "OpenCV": lambda: cv2.connectedComponents(mask)[1],
            "DIPlib": lambda: dip.Label(flags, 2),
            "cc3d": lambda: cc3d.connected_components(flags, connectivity=8),
        }
        return Contest(calls, agrees)

    def distance(self) -> Contest:
        """The libraries have no limit, so it is applied to their results."""
        mask, roots = self.mask("area_filter"), np.sqrt(self.plane("own", np.uint16))
        flags = mask > 0
        calls = {
            "OpenCV": lambda: cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE),
            "DIPlib": lambda: dip.EuclideanDistanceTransform(flags, "object", "separable"),
            "edt": lambda: edt.edt(flags),
        }
        return Contest(calls, lambda found: within(1e-3, roots)(found.clip(0, DISTANCE_LIMIT)))

    def smooth_distance(self) -> Contest:
        """The peer's own distances are roots already."""
        roots, mask = np.sqrt(self.plane("distance", np.uint16)), self.mask("area_filter")

        def opencv() -> np.ndarray:
            blurred = cv2.GaussianBlur(roots, (7, 7), 1, borderType=cv2.BORDER_CONSTANT)
            return cv2.copyTo(blurred, mask)

        heights = self.plane("own", np.uint16) / UNITS_PER_PIXEL
        return Contest({"OpenCV": opencv}, within(0.2, heights))

    def gradient(self) -> Contest:
        stain = self.plane("deconvolve")

        def opencv() -> np.ndarray:
            across, down = (cv2.Sobel(stain, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0))
            return cv2.convertScaleAbs(cv2.magnitude(across, down), alpha=0.25)

        return Contest({"OpenCV": opencv}, within(1, self.plane("own")))

    def carve(self) -> Contest:
        heights, edges = self.plane("smooth_distance", np.uint16), self.plane("gradient")
        raises: np.ndarray = (20 * np.arange(255, -1, -1)).astype(np.uint16)
        mask = self.mask("area_filter")
        calls = {"OpenCV": lambda: cv2.add(heights, cv2.LUT(edges, raises), mask=mask)}
        return Contest(calls, within(0, self.plane("own", np.uint16)))

    def watershed(self) -> Contest:
        """Libraries break ties and merge basins by other rules. Seeds come free."""
        relief = self.plane("carve", np.uint16)
        inside, valleys = relief > 0, ~relief
        seeds, _ = ndimage.label(inside & (relief == cv2.dilate(relief, SQUARE)), SQUARE)
        depth, flags = 1.2 * UNITS_PER_PIXEL, {"labels", "high first"}
        calls = {
            "DIPlib": lambda: dip.Watershed(relief, inside, 2, depth, 0, flags),
            "scikit-image": lambda: watershed(valleys, seeds, 2, mask=inside),
        }
        return Contest(calls)

    def features(self) -> Contest:
        """The peer gets consecutive labels. Areas and means are checked."""
        labels, stain = self.plane("watershed", np.uint32), self.plane("deconvolve")
        is_used = np.bincount(labels.ravel()) > 0
        is_used[0] = False
        objects = is_used.cumsum().astype(np.uint32)[labels]
        own = np.fromfile(self.folder / "own", np.float32).reshape(2, -1).T
        area, mean = 0, 7

        def diplib() -> Any:
            kept = dip.SmallObjectsRemove(objects, MIN_AREA)
            return dip.MeasurementTool.Measure(kept, stain, FEATURES)

        def agrees(table: np.ndarray) -> Any:
            return table.size == own.size == 0 or np.allclose(table[:, [area, mean]], own)

        return Contest({"DIPlib": diplib}, agrees)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def fastest(step: str, contest: Contest) -> str:
    times = {}
    for library, call in contest.calls.items():
        times[library], result = timed(call)
        if contest.agrees and not contest.agrees(np.array(result)):
            sys.exit(f"{step} by {library} differs from Hetra's")
    return min(times, key=times.__getitem__)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("side", type=int)
    steps = Steps(**vars(parser.parse_args()))
    for line in sys.stdin:
        answer: object
        if step := line.removeprefix("time").removeprefix("choose").strip():
            contest = getattr(steps, step)()
            library = fastest(step, contest)
            answer = [library, contest.agrees is not None]
        else:
            answer, _ = timed(contest.calls[library])
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
