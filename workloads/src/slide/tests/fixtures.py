"""Write the slide tests' files into a folder, with tifffile and imagecodecs as the oracle.

Each function's name is a group that a test can ask for. NAME.rgb holds the right pixels of NAME.
"""

import itertools
import struct
import sys
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import tifffile

TILE = (32, 48)
APERIO = "Aperio Image Library v12\r\n101x75 (48x32) JPEG/RGB Q=90|AppMag = 20|"


def picture(height=75, width=101, channels=3):
    """Ramps, noise and a flat patch, so that every codec has runs and literals to code."""
    y, x, channel = np.indices((height, width, channels))
    noise = np.random.default_rng(0).integers(0, 24, y.shape)
    ramps = abs((x * (channel + 1) + y * (3 - channel) + 70 * channel) % 460 - 230) + noise
    ramps[8:24, 5:70] = 200
    return np.asarray(ramps, np.uint8)


def expect(name, pixels):
    pixels.astype(np.uint8).tofile(f"{Path(name).name}.rgb")


def as_tifffile_reads(path):
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        pixels = page.asarray()
        if page.colormap is not None:
            pixels = page.colormap.T[pixels]
        elif page.planarconfig == 2:
            pixels = np.moveaxis(pixels, 0, -1)
        pixels = pixels >> 8 * (pixels.itemsize - 1)
        return (
            on_glass(pixels, 1 in page.extrasamples) if any(page.extrasamples) else pixels[..., :3]
        )


def on_glass(rgba, premultiplied=False):
    colour, alpha = rgba[..., :3].astype(float), rgba[..., 3:4].astype(float)
    shown = colour if premultiplied else colour * alpha / 255
    return np.asarray(np.rint(shown + 255 - alpha).clip(0, 255))


def tiff(name, pixels=None, **options):
    pixels = picture() if pixels is None else pixels
    tifffile.imwrite(name, pixels, **{"photometric": "rgb", "metadata": None, **options})


def checked_tiff(name, pixels=None, **options):
    tiff(name, pixels, **options)
    expect(name, as_tifffile_reads(name))


def retag(name, **values):
    with tifffile.TiffFile(name, mode="r+") as file:
        for tag, value in values.items():
            file.pages.first.tags[tag].overwrite(value)


def coded_tiles(name, encode, compression, **options):
    """Write tiles that `encode` has compressed, cropped at the edges."""
    image = picture()
    corners = itertools.product(range(0, 75, TILE[0]), range(0, 101, TILE[1]))
    tiles = (encode(image[y : y + TILE[0], x : x + TILE[1]].copy()) for y, x in corners)
    tiff(name, tiles, shape=image.shape, dtype="u1", tile=TILE, compression="zlib", **options)
    retag(name, Compression=compression)


def codestream(tile, **options):
    return bytes(imagecodecs.jpeg2k_encode(tile, **{"codecformat": "j2k", **options}))


def png(name, size, rows, kind=2, **options):
    header = struct.pack(">IIBBBBB", *size, 8, kind, 0, 0, options.pop("interlace", 0))
    chunks = {"IHDR": header, **options, "IDAT": zlib.compress(rows), "IEND": b""}
    with open(name, "wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for tag, data in chunks.items():
            body = tag.encode() + data
            file.write(struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body)))


def scanlines(pixels):
    return b"".join(b"\0" + row.tobytes() for row in pixels)


def pages(name, *images, **options):
    with tifffile.TiffWriter(name, **options) as file:
        for image in images:
            file.write(**{"photometric": "rgb", "metadata": None, **image})


def lossless():
    codecs = [(None, False), ("packbits", False), ("lzw", False), ("lzw", True)]
    codecs += [("zlib", False), ("zlib", True), ("zstd", False), ("zstd", True)]
    layouts = [{"tile": TILE}, {"rowsperstrip": 7}, {"rowsperstrip": 75}]
    choices = itertools.product(codecs, enumerate(layouts), "<>", ("contig", "separate"), (8, 16))
    for number, ((codec, predictor), (place, layout), order, planes, bits) in enumerate(choices):
        pixels = picture() if bits == 8 else picture().astype("u2") << 8 | picture()[::-1]
        checked_tiff(
            f"{number}-{codec}-{predictor}-layout{place}-{planes}-{bits}.tif",
            pixels if planes == "contig" else np.moveaxis(pixels, -1, 0),
            compression=codec,
            predictor=predictor,
            byteorder=order,
            planarconfig=planes,
            bigtiff=number % 3 == 0,
            **layout,
        )


def colours():
    rgba = picture(channels=4)
    rgba[:, 80:, 3], rgba[:, :10, 3] = 0, 255
    for extra in ("unassalpha", "assocalpha", "unspecified"):
        checked_tiff(f"{extra}.tif", rgba, extrasamples=[extra], compression="lzw", predictor=True)
    planes = np.moveaxis(rgba, -1, 0).astype("u2") * 257
    checked_tiff("planar-alpha.tif", planes, planarconfig="separate", extrasamples=["unassalpha"])
    palette = np.random.default_rng(1).integers(0, 256, (256, 4), np.uint8)
    indices = picture()[..., 0]
    colormap = palette.T[:3].astype("u2") * 257
    checked_tiff("palette.tif", indices, photometric="palette", colormap=colormap)

    for name, pixels, shown in [
        ("rgb.png", picture(), picture()),
        ("rgba.png", rgba, on_glass(rgba)),
        ("rgb16.png", picture().astype("u2") << 8 | 7, picture()),
        ("one-pixel.png", picture(1, 1), picture(1, 1)),
    ]:
        imagecodecs.imwrite(name, pixels)
        expect(name, shown)
    tables = {"PLTE": palette[:, :3].tobytes(), "tRNS": palette[:, 3].tobytes()}
    png("palette.png", (101, 75), scanlines(indices), 3, **tables)
    expect("palette.png", on_glass(palette[indices]))
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [picture()[y::down, x::across] for y, x, down, across in [*adam7, (1, 0, 2, 1)]]
    png("interlaced.png", (101, 75), b"".join(map(scanlines, passes)), interlace=1)
    expect("interlaced.png", picture())

    tiles = iter([picture(*TILE), None, picture(*TILE), None])
    tiff("sparse.tif", tiles, shape=(64, 96, 3), dtype="u1", tile=TILE, compression="zlib")
    expect("sparse.tif", np.hstack([np.vstack([picture(*TILE)] * 2), np.full((64, 48, 3), 255)]))


def jpeg():
    for across, down in [(1, 1), (2, 1), (2, 2)]:
        options = {"compression": "jpeg", "subsampling": (across, down)}
        checked_tiff(f"tiles-{across}{down}.tif", tile=TILE, **options)
        checked_tiff(f"strips-{across}{down}.tif", rowsperstrip=16, **options)
    planes = np.moveaxis(picture(), -1, 0)
    checked_tiff("planar.tif", planes, compression="jpeg", planarconfig="separate", tile=TILE)
    for name, flags in [
        ("baseline.jpg", []),
        ("progressive.jpg", [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]),
    ]:
        cv2.imwrite(name, picture(), flags)
        expect(name, imagecodecs.jpeg8_decode(Path(name).read_bytes()))

    def rgb_stream(tile):
        return bytes(imagecodecs.jpeg8_encode(tile, colorspace="rgb", outcolorspace="rgb"))

    def as_aperio(tile):
        """Without the Adobe marker and the components' names that say RGB."""
        stream = rgb_stream(tile)
        stream = stream[:2] + stream[stream.index(b"\xff\xdb") :]
        stream = stream.replace(b"R\x11\0G\x11\0B\x11\0", b"\0\x11\0\1\x11\0\2\x11\0")
        return stream.replace(b"\3R\0G\0B\0", b"\3\0\0\1\0\2\0")

    coded_tiles("unmarked-rgb.svs", as_aperio, 7)
    expect("unmarked-rgb.svs", imagecodecs.jpeg8_decode(rgb_stream(picture())))
    coded_tiles("jfif-tagged-rgb.tif", imagecodecs.jpeg8_encode, 7)
    expect("jfif-tagged-rgb.tif", as_tifffile_reads("jfif-tagged-rgb.tif"))


def jpeg2000():
    def as_ycbcr(tile):
        return codestream(cv2.cvtColor(tile, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]].copy(), mct=False)

    coded_tiles("ycbcr.svs", as_ycbcr, 33003)
    expect("ycbcr.svs", picture())
    coded_tiles("lossy.svs", lambda tile: codestream(tile, level=40, reversible=False), 33005)
    expect("lossy.svs", as_tifffile_reads("lossy.svs"))
    coded_tiles("container.tif", lambda tile: codestream(tile, codecformat="jp2"), 33004)
    expect("container.tif", picture())
    checked_tiff("16-bit.tif", picture().astype("u2") * 257, compression="jpeg2000", tile=TILE)


def side_images():
    main = {"data": picture(), "tile": TILE, "compression": "zlib"}
    level = {"data": picture()[::2, ::2], "subfiletype": 1}
    label = {"data": picture(90, 120), "description": "Aperio Image Library v12\nlabel 120x90"}
    pages(
        "label-last.svs", {**main, "description": APERIO}, {"data": picture(30, 40)}, level, label
    )
    thumbnail = {
        "data": picture()[::-1],
        "description": "Aperio Image Library v12\n101x75 -> 101x75",
    }
    pages("full-size-thumbnail.svs", {**main, "description": APERIO}, thumbnail)
    pages("label-first.tif", label, level, main)
    pages("nested-levels.tif", {**main, "subifds": 1}, level, bigtiff=True)
    macro = {"data": picture(90, 120), "metadata": {"Name": "macro image"}}
    pages("macro-first.ome.tif", macro, {**main, "metadata": {"Name": "Labelled tumour"}})
    for path in list(Path().iterdir()):
        expect(path.name, picture())


def pixel_sizes():
    def ome(name, width, height, unit="µm"):
        sizes = {"PhysicalSizeX": width, "PhysicalSizeY": height}
        tiff(name, metadata={**sizes, **{f"{key}Unit": unit for key in sizes}})

    per_cm = {"resolution": (40000, 40000), "resolutionunit": "centimeter"}
    dpi = {"resolution": (72, 72), "resolutionunit": "inch"}
    tiff("aperio.svs", description=APERIO + "MPP = 0.2500|Left = 1", **dpi)
    tiff("comma-latin1.svs", description=(APERIO + "User = Zoë|MPP = 0,25").encode("latin1"))
    ome("microns.ome.tif", 0.25, 0.25)
    ome("nanometres.ome.tif", 249, 251, "nm")
    tiff("imagej.tif", imagej=True, resolution=(4, 4), metadata={"unit": "micron"})
    tiff("centimetres.tif", byteorder=">", **per_cm)
    tiff("inches.tif", resolution=(101600, 101600), resolutionunit="inch", bigtiff=True)
    png("metres.png", (1, 1), bytes(4), pHYs=struct.pack(">IIB", 4_000_000, 4_000_000, 1))

    tiff("none.tif")
    tiff("72dpi.tif", **dpi)
    tiff("zero.tif", resolution=(0, 0), resolutionunit="inch")
    tiff("nan.svs", description=APERIO + "MPP = NaN")
    tiff("reduced.svs", description="Aperio Image Library v12\n404x300 -> 101x75|MPP = 0.25")
    tiff("conflict.svs", description=APERIO + "MPP = 0.5", **per_cm)
    ome("oblong.ome.tif", 0.25, 0.5)
    imagecodecs.imwrite("none.png", picture())
    imagecodecs.imwrite("none.jpg", picture())


def refused():
    grey = picture()[..., 0].copy()
    tiff("grey.tif", grey, photometric="minisblack")
    tifffile.imwrite("channels.ome.tif", np.stack([grey] * 3), photometric="minisblack")
    imagecodecs.imwrite("grey.png", grey)
    imagecodecs.imwrite("grey.jpg", grey)
    tiff("cmyk.tif", picture(channels=4), photometric="separated")
    tiff("float.tif", picture().astype("f4"))
    tiff("12-in-16.tif", picture().astype("u2") * 16)
    imagecodecs.imwrite("12-in-16.png", picture().astype("u2") * 16)
    coded_tiles("either.tif", codestream, 33004)
    coded_tiles("transformed-ycbcr.svs", codestream, 33003)
    tiff("webp.tif", compression="webp")
    tiff("stack.tif", np.stack([picture()] * 3))
    tiff("label.tif", description="Aperio Image Library v12\nlabel 101x75")
    tiff("hamamatsu.tif", extratags=[(65420, "I", 1, 1, True)])
    tiff("leica.tif", description='<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">')
    imagecodecs.imwrite("preview.MRXS", picture(), codec="jpeg")
    Path("dicom").write_bytes(bytes(128) + b"DICM")
    Path("text.svs").write_text("<html>Not found</html>")
    Path("empty.svs").touch()
    Path("folder.svs").mkdir()

    for name, side in [("huge.tif", 1_000_000), ("enormous.tif", 2**32 - 1)]:
        tiff(name, compression="zlib")
        retag(name, ImageWidth=side, ImageLength=side, RowsPerStrip=side)
    png("huge.png", (100_000, 100_000), bytes(9))
    tiff("huge-tile.tif", tile=(112, 112), compression="zlib")
    retag("huge-tile.tif", TileWidth=65_520, TileLength=65_520)
    tiff("short-strip.tif")
    retag("short-strip.tif", StripByteCounts=100)
    tiff("unwritten.tif", tile=TILE)
    retag("unwritten.tif", TileByteCounts=[0] * 9)
    tiff("narrowed.tif", compression="lzw")
    retag("narrowed.tif", ImageWidth=100)


def values(name, pixels, **options):
    """An image of one channel. NAME.rgb holds 32 bits for each pixel."""
    if name.endswith(".tif"):
        tiff(name, pixels, **{"photometric": "minisblack", **options})
    else:
        imagecodecs.imwrite(name, pixels)
    imagecodecs.imread(name).astype("<u4").tofile(f"{name}.rgb")


def labels():
    random = np.random.default_rng(0)
    types = {"u1": 8, "u2": 16, "u4": 32, "i2": 15, "i4": 31, "i8": 32, "f4": 24}
    for (kind, bits), order in itertools.product(types.items(), "<>"):
        ids = random.integers(0, 2**bits, (75, 101)).astype(kind)
        name = f"{kind}-{ord(order)}"
        values(f"{name}.tif", ids, byteorder=order, rowsperstrip=7)
        if kind not in ("f4", "i8"):
            values(f"{name}-lzw.tif", ids, byteorder=order, tile=TILE, compression=5, predictor=2)
    indices = picture()[..., 0].copy()
    values("8.png", indices)
    values("16.png", indices.astype("u2") * 251)
    values("palette.tif", indices, photometric="palette", colormap=np.zeros((3, 256), "u2"))
    image = PIL.Image.fromarray(indices)
    image.putpalette(bytes(768))
    image.save("palette.png", transparency=0)
    indices.astype("<u4").tofile("palette.png.rgb")


def grey():
    levels = picture()[..., 0].copy()
    for extension in ("tif", "png", "jpg"):
        values(f"8.{extension}", levels)
    values("jpeg.tif", levels, tile=TILE, compression="jpeg")
    values("16.png", levels.astype("u2") * 16)
    values("16.tif", levels.astype("u2") * 16, compression="zlib", predictor=2)


def bad_values():
    levels = picture()[..., 0].copy()
    imagecodecs.imwrite("colours.png", picture())
    values("pages.tif", np.stack([levels] * 2))
    values("lossy.jpg", levels)
    values("lossy.tif", levels, compression="jpeg")
    values("negative.tif", levels.astype("i2") - 99)
    values("fraction.tif", levels.astype("f4") / 2)
    values("enormous.tif", levels.astype("i8") << 25)
    values("inverted.tif", levels, photometric="miniswhite")


def large():
    """Too large to keep in memory, and made of one picture repeated."""
    image = np.tile(picture(), (8, 300, 1))
    fast = {"compression": "zstd", "compressionargs": {"level": 1}}
    tiff("tiles.tif", image, tile=(256, 256), **fast)
    tiff("large-tiles.tif", image, tile=(512, 4096), **fast)
    tiff("strips.tif", image, rowsperstrip=7, **fast)
    tiff("one-strip.tif", image, rowsperstrip=600, **fast)
    imagecodecs.imwrite("large.png", image, level=1)
    expect("picture", picture())


def public(*paths):
    for path in paths:
        expect(path, as_tifffile_reads(path))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
