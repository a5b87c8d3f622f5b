"""ImageDecoder against Pillow."""

import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import turnout
from node_models import model, node, session, value

PIXELS = np.random.default_rng(0).integers(0, 256, (21, 35, 3), np.uint8)
FILES = [
    *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
    *[("BMP", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
    *[("PPM", mode, {}) for mode in ("RGB", "L", "1")],
    *[("TIFF", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
    *[("TIFF", "RGB", {"compression": kind}) for kind in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")],
    ("TIFF", "1", {"compression": "group4"}),
    ("TIFF", "RGB", {"big_tiff": True}),
    *[("JPEG", "CMYK", {"progressive": flag}) for flag in (False, True)],
    *[("JPEG", "RGB", {"subsampling": kind, "progressive": flag}) for kind in range(3) for flag in (False, True)],
    ("JPEG", "L", {"quality": 100}),
    ("JPEG", "RGB", {"restart_marker_blocks": 2, "quality": 10}),
    ("JPEG", "RGB", {"keep_rgb": True}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
]


@pytest.fixture(scope="module")
def decode():
    loaded = session(model([node("ImageDecoder", "x", "y")], [value("x", np.uint8)], ["y"]))
    return lambda data: loaded.run(None, {"x": np.frombuffer(data, np.uint8)})[0]


def encoded(kind, mode, settings):
    file = io.BytesIO()
    image = Image.fromarray(PIXELS).convert(mode)
    if mode in ("RGBA", "LA", "CMYK"):
        # Converting leaves the last band the same everywhere.
        image = Image.merge(mode, [*image.split()[:-1], Image.fromarray(PIXELS[::-1, :, 0])])
    image.save(file, kind, **settings)
    return file.getvalue()


@pytest.mark.parametrize(("kind", "mode", "settings"), FILES, ids=str)
def test_pixels_are_pillows(decode, kind, mode, settings):
    data = encoded(kind, mode, settings)
    np.testing.assert_array_equal(decode(data), Image.open(io.BytesIO(data)).convert("RGB"))


def test_cmyk_tiff(decode):
    data = encoded("TIFF", "CMYK", {})
    light = 255 - np.array(Image.open(io.BytesIO(data)), np.int32)
    # libtiff rounds down, where Pillow rounds to the nearest.
    np.testing.assert_array_equal(decode(data), light[..., :3] * light[..., 3:] // 255)


def chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def test_interlaced_png(decode):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, down, across in passes for row in PIXELS[y::down, x::across])
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 35, 21, 8, 2, 0, 0, 1))
    data = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    np.testing.assert_array_equal(decode(data), PIXELS)


def test_pnm_as_text(decode):
    assert decode(b"P2 # a comment 9\n2 1 15\n0 15").tolist() == [[[0] * 3, [255] * 3]]


@pytest.mark.parametrize(("kind", "mode", "settings"), FILES, ids=str)
def test_a_damaged_file_is_empty_or_refused(decode, capfd, kind, mode, settings):
    data = encoded(kind, mode, settings)
    assert decode(data[: len(data) // 2]).shape == (0, 0, 3)
    random = np.random.default_rng(1)
    for _ in range(40):
        damaged = bytearray(data)
        damaged[random.integers(min(len(data), 700))] = random.integers(256)
        with contextlib.suppress(turnout.NotImplemented, turnout.InvalidArgument):
            assert decode(bytes(damaged)).shape[2] == 3
    assert capfd.readouterr() == ("", "")


def patched(data, marker, offset, content):
    start = data.index(marker) + offset
    return data[:start] + content + data[start + len(content) :]


def test_a_kind_that_is_lacking_is_named(decode):
    files = {
        "JPEG 2000": encoded("JPEG2000", "RGB", {}),
        "8-bit": patched(encoded("JPEG", "L", {}), b"\xff\xc0", 4, b"\x0c"),
        "TIFF": encoded("TIFF", "F", {}),
        "animated": encoded("WEBP", "RGB", {"save_all": True, "append_images": [Image.fromarray(~PIXELS)]}),
    }
    for words, data in files.items():
        with pytest.raises(turnout.NotImplemented, match=words):
            decode(data)


def test_a_small_file_cannot_ask_for_a_huge_image(decode):
    side = 60_000
    png, tiff = encoded("PNG", "RGB", {}), encoded("TIFF", "L", {})
    for tag in (256, 257):
        tiff = patched(tiff, struct.pack("<HHI", tag, 4, 1), 8, struct.pack("<I", side))
    for data in (
        png[:8] + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)) + png[33:],
        patched(encoded("JPEG", "L", {}), b"\xff\xc0", 5, struct.pack(">HH", side, side)),
        tiff,
    ):
        with pytest.raises(turnout.InvalidArgument, match="pixels"):
            decode(data)


def test_a_jpeg_with_endless_scans_is_damaged(decode):
    data = encoded("JPEG", "L", {"progressive": True})
    start = data.index(b"\xff\xda")
    # The first scan, made to hold every bit of its coefficients, may be repeated without a warning.
    scan = patched(data[start : data.index(b"\xff\xc4", start)], b"\xff\xda", 9, b"\0")
    assert decode(data[:start] + scan * 20 + b"\xff\xd9").shape == PIXELS.shape
    assert decode(data[:start] + scan * 2000 + b"\xff\xd9").shape == (0, 0, 3)


def test_stray_bytes_between_a_jpegs_segments_are_skipped(decode):
    data = encoded("JPEG", "RGB", {})
    np.testing.assert_array_equal(decode(data.replace(b"\xff\xda", b"??\xff\xda")), decode(data))
    assert decode(data).shape == PIXELS.shape
