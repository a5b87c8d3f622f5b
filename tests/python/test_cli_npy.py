"""The program's .npy reader and writer, against NumPy's."""

import io

import ml_dtypes
import numpy as np
import pytest

import small_models as models


def npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def described(descr="<f4", shape="(1,)", data=b""):
    return with_header(f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}", data)


@pytest.fixture
def feed(cli, tmp_path):
    def run(content, dtype=np.float32):
        (tmp_path / "model.onnx").write_bytes(models.identity(dtype))
        (tmp_path / "x.npy").write_bytes(content)
        return cli("run", "model.onnx", "--input", "x=x.npy", "--output-dir", ".", "--json")

    return run


@pytest.fixture
def round_trip(feed, tmp_path):
    def run(content, dtype=np.float32):
        result = feed(content, dtype)
        assert result.returncode == 0, result.stderr
        return np.load(tmp_path / "y.npy")

    return run


@pytest.mark.parametrize("dtype", [dtype for dtype in models.NUMERIC_TYPES if dtype is not ml_dtypes.bfloat16])
def test_each_type_in_either_byte_order_and_axis_order(round_trip, dtype):
    array = np.random.default_rng(0).integers(0, 100, (2, 3, 4)).astype(dtype)
    swapped = array.astype(array.dtype.newbyteorder())
    for stored in (array, swapped, np.asfortranarray(array), np.asfortranarray(swapped)):
        np.testing.assert_array_equal(round_trip(npy(stored), dtype), array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0, 2), (1,) * 30])
def test_each_version_and_shape(round_trip, version, shape):
    array = np.full(shape, 1.5, np.float32)
    np.testing.assert_array_equal(round_trip(npy(array, version)), array, strict=True)


def test_bfloat16_comes_back_as_float32(round_trip):
    values = np.float32([1.5, -3, 2.0**100])
    output = round_trip(npy(values.astype(ml_dtypes.bfloat16)), ml_dtypes.bfloat16)
    np.testing.assert_array_equal(output, values, strict=True)


def test_strings(round_trip):
    words = np.array([["plain", ""], ["é猫🚂", "in\0side"]])
    for stored in (words, words.astype(">U9"), np.asfortranarray(words), np.char.encode(words, "utf-8")):
        assert round_trip(npy(stored), object).tolist() == words.tolist()
    assert round_trip(npy(np.array([], str)), object).shape == (0,)


def test_bytes_that_are_not_utf8_survive(round_trip):
    raw = [b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"a\xe7\x8cb"]
    output = round_trip(npy(np.array(raw)), object)
    assert output.tolist() == [text.decode(errors="surrogateescape") for text in raw]
    assert round_trip(npy(output), object).tolist() == output.tolist()


def test_a_header_from_another_writer(round_trip):
    content = with_header('{"shape":(1L,2L,),"fortran_order":False,"descr":"<f4"}', np.float32([1, 2]).tobytes())
    assert round_trip(content).tolist() == [[1, 2]]


BAD_FILES = {
    "empty": (b"", "empty"),
    "text": (b"1,2,3\n", "not a .npy file"),
    "npz": (b"PK\x03\x04", ".npz"),
    "version": (b"\x93NUMPY\x09\x00\x00\x00", "version 9"),
    "short data": (described(shape="(3,)", data=bytes(11)), "needs 12 bytes of data, but it has 11"),
    "long data": (described(data=bytes(5)), "too long"),
    "huge shape": (described(shape=f"({2**40},)"), "cut short"),
    "overflowing shape": (described(shape=f"({2**62}, 4)"), "impossibly large"),
    "negative size": (described(shape="(-1,)"), "expected a size"),
    "missing key": (with_header("{'descr': '<f4', 'shape': ()}"), "fortran_order"),
    "open quote": (with_header("{'descr"), "closing quote"),
    "no type": (described(descr=""), "element type"),
    "strings of no width": (described(descr="<U0", shape=f"({2**40},)"), "<U0"),
    "no character": (described(descr="<U1", data=b"\xff" * 4), "Unicode"),
    "complex": (npy(np.zeros(1, np.complex64)), "<c8"),
    "objects": (npy(np.array(["a"], object)), "astype(str)"),
    "structured": (npy(np.zeros(1, "f4,i4")), "structured"),
}


@pytest.mark.parametrize(("content", "phrase"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(feed, content, phrase):
    result = feed(content)
    assert result.returncode == 1
    assert "cannot read x.npy" in result.stderr
    assert phrase in result.stderr


def test_truncated_at_any_byte(feed):
    content = npy(np.float32([1, 2]))
    for length in range(len(b"\x93NUMPY"), len(content)):
        result = feed(content[:length])
        assert result.returncode == 1
        assert "cut short" in result.stderr
