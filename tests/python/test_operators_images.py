"""ImageDecoder against Pillow."""

import contextlib
import ctypes.util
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
    *[("TIFF", mode, {}) for mode in ("RGB", "RGBA", "L")],
    *[("JPEG", "RGB", {"subsampling": kind, "progressive": flag}) for kind in range(3) for flag in (False, True)],
    ("JPEG", "L", {"quality": 100}),
    ("JPEG", "RGB", {"restart_marker_blocks": 2, "quality": 10}),
    ("JPEG", "RGB", {"keep_rgb": True}),
    pytest.param(
        "WEBP", "RGB", {}, marks=pytest.mark.skipif(not ctypes.util.find_library("webp"), reason="no libwebp")
    ),
]


@pytest.fixture(scope="module")
def decode():
    loaded = session(model([node("ImageDecoder", "x", "y")], [value("x", np.uint8)], ["y"]))
    return lambda data: loaded.run(None, {"x": np.frombuffer(data, np.uint8)})[0]


def encoded(kind, mode, settings):
    file = io.BytesIO()
    Image.fromarray(PIXELS).convert(mode).save(file, kind, **settings)
    return file.getvalue()


@pytest.mark.parametrize(("kind", "mode", "settings"), FILES, ids=str)
def test_pixels_are_pillows(decode, kind, mode, settings):
    data = encoded(kind, mode, settings)
    np.testing.assert_array_equal(decode(data), Image.open(io.BytesIO(data)).convert("RGB"))


def test_interlaced_png(decode):
    def chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, down, across in passes for row in PIXELS[y::down, x::across])
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 35, 21, 8, 2, 0, 0, 1))
    data = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    np.testing.assert_array_equal(decode(data), PIXELS)


def test_pnm_as_text(decode):
    assert decode(b"P2 # a comment 9\n2 1 15\n0 15").tolist() == [[[0] * 3, [255] * 3]]


@pytest.mark.parametrize(("kind", "mode", "settings"), FILES, ids=str)
def test_a_damaged_file_is_empty_or_refused(decode, kind, mode, settings):
    data = encoded(kind, mode, settings)
    assert decode(data[: len(data) // 2]).shape == (0, 0, 3)
    random = np.random.default_rng(1)
    for _ in range(40):
        damaged = bytearray(data)
        damaged[random.integers(min(len(data), 700))] = random.integers(256)
        with contextlib.suppress(turnout.NotImplemented, turnout.InvalidArgument):
            assert decode(bytes(damaged)).shape[2] == 3


@pytest.mark.parametrize("arguments", [("TIFF", "RGB", {"compression": "tiff_lzw"}), ("JPEG", "CMYK", {})], ids=str)
def test_a_kind_that_is_lacking_is_named(decode, arguments):
    with pytest.raises(turnout.NotImplemented, match=arguments[0]):
        decode(encoded(*arguments))
