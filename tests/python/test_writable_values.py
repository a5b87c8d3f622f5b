"""Nothing writes through a read-only array, and an array that may be written gets what is written."""

import numpy as np
import pytest

import small_models
import turnout
from turnout import OrtValue

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(params=["flag", "bytes", "mapped", "strided"])
def frozen(request, tmp_path):
    """A read-only array of zeros."""
    if request.param == "bytes":
        return np.frombuffer(bytes(X.nbytes), np.float32).reshape(X.shape)
    if request.param == "mapped":
        np.save(tmp_path / "zeros.npy", np.zeros_like(X))
        return np.load(tmp_path / "zeros.npy", mmap_mode="r")
    if request.param == "strided":
        return np.broadcast_to(np.float32(0), X.shape)
    array = np.zeros_like(X)
    array.flags.writeable = False
    return array


def run_into(bind, x=X):
    session = turnout.InferenceSession(small_models.identity(x.dtype), providers=["cpu"])
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    bind(binding)
    session.run_with_iobinding(binding)
    return binding


def test_a_read_only_array_is_never_written(frozen):
    values = [OrtValue.ortvalue_from_numpy(frozen), OrtValue.ortvalue_from_numpy_with_onnx_type(frozen, 1)]
    if frozen.flags.c_contiguous:
        values += [OrtValue.from_dlpack(frozen), OrtValue.from_dlpack(values[0])]
    for value in values:
        with pytest.raises(turnout.InvalidArgument, match="read-only"):
            value.update_inplace(X)
        with pytest.raises(turnout.InvalidArgument, match=r"'y'.*read-only"):
            run_into(lambda binding, value=value: binding.bind_ortvalue_output("y", value))
        for view in (value.numpy(), np.asarray(value), np.from_dlpack(value)):
            assert not view.flags.writeable
    assert not frozen.any()


def test_a_read_only_array_is_a_good_input_and_source(frozen):
    (y,) = run_into(lambda binding: binding.bind_output("y"), frozen).get_outputs()
    y.numpy()[...] = 1
    assert not frozen.any()
    y.update_inplace(frozen)
    assert not y.numpy().any()


def test_a_copy_on_a_device_may_be_written(frozen, opencl):
    value = OrtValue.ortvalue_from_numpy(frozen, opencl)
    value.update_inplace(X)
    np.testing.assert_array_equal(value.numpy(), X)


def test_a_pointer_into_a_read_only_mapping_is_refused(tmp_path):
    np.save(tmp_path / "zeros.npy", np.zeros_like(X))
    mapped = np.load(tmp_path / "zeros.npy", mmap_mode="r")
    with pytest.raises(turnout.InvalidArgument, match="read-only"):
        run_into(lambda binding: binding.bind_output("y", "cpu", 0, np.float32, X.shape, mapped.ctypes.data))


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros((3, 2), np.float32).T,
        lambda: np.zeros((2, 6), np.float32)[:, ::2],
        lambda: np.zeros((2, 3), np.float32)[::-1],
        lambda: np.zeros((2, 3), ">f4"),
        lambda: np.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3),
    ],
)
def test_an_array_that_is_not_dense_gets_its_results(make):
    target = make()
    value = OrtValue.ortvalue_from_numpy(target)
    run_into(lambda binding: binding.bind_ortvalue_output("y", value))
    np.testing.assert_array_equal(target, X)
    value.update_inplace(-X)
    np.testing.assert_array_equal(target, -X)


def test_strings_reach_an_array_of_objects_and_no_other():
    words, target = np.array(["long", "words"], object), np.array(["", ""], object)
    run_into(lambda binding: binding.bind_ortvalue_output("y", OrtValue.ortvalue_from_numpy(target)), words)
    assert target.tolist() == words.tolist()
    narrow = OrtValue.ortvalue_from_numpy(np.array(["a", "b"]))
    with pytest.raises(turnout.InvalidArgument, match="fixed width"):
        run_into(lambda binding: binding.bind_ortvalue_output("y", narrow), words)
