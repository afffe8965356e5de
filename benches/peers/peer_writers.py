#!/usr/bin/env python3
"""Time each library that can write one of Hetra's files again, on one thread.

Reads the path of a file from each line of standard input, and answers with {library: seconds}. The
content is ready in memory before the clock starts: outlines are traced, and labels painted.
"""

import gzip
import json
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import orjson
import polars
import pyarrow.csv
import pyarrow.parquet
import tifffile
from isal import igzip

Writers = dict[str, Callable[[Path], object]]


def table_writers(source: Path) -> Writers:
    table = pyarrow.parquet.read_table(source.with_name("objects.parquet"))
    frame = polars.DataFrame(table)
    if source.suffix == ".csv":
        return {"pyarrow": lambda out: pyarrow.csv.write_csv(table, out), "Polars": frame.write_csv}
    return {
        "pyarrow": lambda out: pyarrow.parquet.write_table(
            table, out, compression="none", use_dictionary=False
        ),
        "Polars": lambda out: frame.write_parquet(out, compression="uncompressed"),
    }


def outline_writers(source: Path) -> Writers:
    collection = orjson.loads(gzip.decompress(source.read_bytes()))
    return {
        "orjson + ISA-L": lambda out: out.write_bytes(igzip.compress(orjson.dumps(collection), 1))
    }


def label_writers(source: Path) -> Writers:
    with tifffile.TiffFile(source) as file:
        levels = [level.asarray() for level in file.series[0].levels]

    def write(out: Path) -> None:
        with tifffile.TiffWriter(out, bigtiff=True) as file:
            for level, pixels in enumerate(levels):
                file.write(
                    pixels,
                    tile=(512, 512),
                    compression="deflate",
                    compressionargs={"level": 1},
                    subifds=None if level else len(levels) - 1,
                    subfiletype=1 if level else 0,
                    maxworkers=1,
                )

    return {"tifffile": write}


@cache
def writers(source: Path) -> Writers:
    return {".gz": outline_writers, ".tif": label_writers}.get(source.suffix, table_writers)(source)


def seconds(write: Callable[[Path], object], out: Path) -> float:
    start = time.perf_counter()
    write(out)
    elapsed = time.perf_counter() - start
    out.unlink()
    return elapsed


if __name__ == "__main__":
    for line in sys.stdin:
        source = Path(line.rstrip("\n"))
        out = source.with_name("copy")
        print(
            json.dumps({name: seconds(write, out) for name, write in writers(source).items()}),
            flush=True,
        )
