"""Which pixel a nearest Resize takes when its position is a tie."""

import math
from fractions import Fraction

import numpy as np
import pytest

import turnout
from node_models import f32, i64, model, node, run_peer, value

HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}
MODES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
REGION = [Fraction(1, 8), Fraction(7, 8)]


def exact(size, to, scale, mode, rounding):
    if size == to and scale == 1 and mode != "tf_crop_and_resize":
        return list(range(size))

    def position(x):
        centred = (x + HALF) / scale - HALF
        along = Fraction(x, to - 1) if to > 1 else None
        if mode == "tf_crop_and_resize":
            return (REGION[0] + (REGION[1] - REGION[0]) * (HALF if along is None else along)) * (size - 1)
        return {
            "half_pixel": centred,
            "half_pixel_symmetric": centred + (size - to / scale) / 2,
            "pytorch_half_pixel": centred if to > 1 else 0,
            "align_corners": (along or 0) * (size - 1),
            "asymmetric": x / scale,
            "tf_half_pixel_for_nn": centred + HALF,
        }[mode]

    return [min(max(ROUNDINGS[rounding](position(x)), 0), size - 1) for x in range(to)]


def resize(given, mode, rounding, rank=1, **attributes):
    """`given` is "scales" or "sizes", which is fed."""
    inputs = ("x roi" if mode == "tf_crop_and_resize" else "x _") + (" scales" if given == "scales" else " _ sizes")
    subject = node("Resize", inputs, "y", coordinate_transformation_mode=mode, nearest_mode=rounding, **attributes)
    declared = [value("x", shape=[None] * rank), value(given, np.float32 if given == "scales" else np.int64, [rank])]
    return model([subject], declared, ["y"], {"roi": f32(REGION)} if "roi" in inputs else {})


def pixels(source, provider="cpu"):
    """A function from the input's size, and the scale or size, to the pixels that are taken."""
    options = turnout.SessionOptions()
    options.disable_cpu_ep_fallback = provider != "cpu"
    opened = turnout.InferenceSession(source.SerializeToString(), options, [provider], enable_fallback=False)
    name = source.graph.input[1].name
    return lambda size, to: opened.run(None, {"x": f32(range(size)), name: to})[0].tolist()


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("mode", MODES)
def test_ties_are_exact(mode, rounding):
    by_size, by_scale = (pixels(resize(given, mode, rounding)) for given in ("sizes", "scales"))
    for size in (1, 6, 14, 20, 26, 49):
        for to in (1, 2, 6, 19, 22, 23, 46, 74):
            assert by_size(size, i64([to])) == exact(size, to, Fraction(to, size), mode, rounding), (size, to)
    for scale in (0.375, 0.75, 1.25, 1.5, 3, 3.5):
        for size in (7, 21, 22):
            assert by_scale(size, f32([scale])) == exact(size, int(size * scale), Fraction(scale), mode, rounding)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_ties_are_exact_on_a_gpu(opencl, rounding):
    by_size = pixels(resize("sizes", "half_pixel", rounding), opencl)
    for size, to in ((20, 6), (14, 19), (26, 22), (6, 74)):
        assert by_size(size, i64([to])) == exact(size, to, Fraction(to, size), "half_pixel", rounding)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("mode", ["half_pixel", "asymmetric"])
def test_a_scale_that_no_float_holds_breaks_ties_as_onnxruntime_does(mode, rounding):
    source = resize("scales", mode, rounding)
    by_scale = pixels(source)
    for scale in (0.1, 0.3, 0.4, 0.6, 0.7, 0.9, 1.1, 1.2, 1.3, 1.6, 2.2, 1 / 3, 2 / 3, 5 / 3, 7 / 3, 19 / 14):
        (expected,) = run_peer(source, {"x": f32(range(140)), "scales": f32([scale])})
        assert by_scale(140, f32([scale])) == expected.tolist(), scale


def test_a_kept_aspect_ratio_is_exact_too():
    source = resize("sizes", "half_pixel", "round_prefer_ceil", rank=2, keep_aspect_ratio_policy="not_larger")
    x = np.tile(f32(range(45)), (20, 1))
    (y,) = turnout.InferenceSession(source.SerializeToString()).run(None, {"x": x, "sizes": i64([6, 99])})
    assert y[0].tolist() == exact(45, 14, Fraction(6, 20), "half_pixel", "round_prefer_ceil")


def test_a_long_signal_is_beyond_the_precision_of_floats():
    size, to = 3_000_000, 2_999_999
    taken = pixels(resize("sizes", "asymmetric", "floor"))(size, i64([to]))
    np.testing.assert_array_equal(taken, np.arange(to) * size // to)
