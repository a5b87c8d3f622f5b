"""A faster method may change the last bits. It may not spread a value, nor spoil a result that is exact."""

import math

import numpy as np
import pytest

import turnout
from node_models import f32, floats, i64, model, node, value

pytestmark = pytest.mark.filterwarnings("ignore::turnout.FallbackWarning")


def runner(providers):
    def run(nodes, feeds, constants=None):
        inputs = [value(name, array.dtype, array.shape) for name, array in feeds.items()]
        source = model(nodes, inputs, ["y"], constants).SerializeToString()
        return turnout.InferenceSession(source, providers=providers, enable_fallback=False).run(None, feeds)[0]

    return run


@pytest.fixture(params=["cpu", "opencl", "openvino"])
def run(request):
    return runner(["cpu"] if request.param == "cpu" else [request.getfixturevalue(request.param), "cpu"])


on_cpu, plainly = runner(["cpu"]), runner([("cpu", {"plain": 1})])

# One for each of Winograd's forms: the input's sizes, the kernel's, and the dilation.
CONVOLUTIONS = [
    ((16, 21, 18), (3, 3), 1),
    ((40, 5, 6), (3, 3), 1),
    ((24, 30, 30), (3, 3), 2),
    ((32, 90), (3,), 1),
    ((35, 200), (7,), 3),
    ((32, 120), (11,), 1),
    ((32, 60, 3), (5, 1), 1),
]


def convolution(kernel, dilation, output="y"):
    pads = [size // 2 * dilation for size in kernel] * 2
    return node("Conv", "x w", output, pads=pads, dilations=[dilation] * len(kernel))


@pytest.mark.parametrize(("sizes", "kernel", "dilation"), CONVOLUTIONS)
@pytest.mark.parametrize("marker", [np.nan, np.inf, -np.inf, -3.4e38, 1e20, -9999])
def test_a_marker_reaches_only_its_windows(sizes, kernel, dilation, marker):
    nodes, weights = [convolution(kernel, dilation)], {"w": floats(37, sizes[0], *kernel) / 16}
    for place in np.random.default_rng(0).integers(0, sizes, (6, len(sizes))):
        x = floats(2, *sizes)
        x[(1, *place)] = marker
        np.testing.assert_allclose(on_cpu(nodes, {"x": x}, weights), plainly(nodes, {"x": x}, weights), 1e-4, 1e-4)


@pytest.mark.parametrize(("sizes", "kernel", "dilation"), CONVOLUTIONS)
@pytest.mark.parametrize("size", [1, 1e-25])
def test_a_window_of_zeros_gives_zero(sizes, kernel, dilation, size):
    nodes, weights = [convolution(kernel, dilation)], {"w": floats(37, sizes[0], *kernel)}
    mask = np.random.default_rng(1).random(sizes[1:]) < 0.06
    mask[: len(mask) // 5] = True
    x = floats(1, *sizes) * mask * np.float32(size)
    expected = plainly(nodes, {"x": x}, weights)
    assert (expected == 0).any()
    np.testing.assert_array_equal(on_cpu(nodes, {"x": x}, weights) == 0, expected == 0)


@pytest.mark.parametrize("pixel", [1, np.nan, -3.4e38])
def test_a_box_filter_dilates_a_mask_by_one_pixel(run, pixel):
    x, window = np.zeros((2, 1, 16, 16, 16), np.float32)
    x[0, 0, 6, 6], window[..., 5:8, 5:8] = pixel, 1
    np.testing.assert_array_equal(
        run([convolution((3, 3), 1)], {"x": x}, {"w": np.ones((16, 16, 3, 3), np.float32)}) != 0, window
    )


def test_whole_numbers_are_convolved_exactly(run):
    random = np.random.default_rng(0)
    x, weights = f32(random.integers(1, 256, (1, 16, 20, 20))), {"w": f32(random.integers(-300, 300, (16, 16, 3, 3)))}
    nodes = [convolution((3, 3), 1)]
    np.testing.assert_array_equal(run(nodes, {"x": x}, weights), plainly(nodes, {"x": x}, weights))


def test_a_filter_ignores_what_it_has_no_weight_for():
    x = floats(1, 32, 20, 20)
    x[:, 16:, :, 9:] = 0
    halves, causal = floats(32, 32, 3, 3), floats(32, 32, 3, 3)
    halves[:16, :16] = causal[..., :2] = 0
    assert not on_cpu([convolution((3, 3), 1)], {"x": x}, {"w": halves})[:, :16, :, 10:].any()
    x[..., 9:] = 0
    assert not on_cpu([convolution((3, 3), 1)], {"x": x}, {"w": causal})[..., 8:].any()


def test_equal_windows_compare_equal():
    x = np.broadcast_to(floats(1, 16, 1, 1), (1, 16, 20, 20)).copy()
    nodes = [node("Conv", "x w", "c"), node("GlobalMaxPool", "c", "peak"), node("Equal", "c peak", "y")]
    assert on_cpu(nodes, {"x": x}, {"w": floats(16, 16, 3, 3)}).all()


@pytest.mark.parametrize(("sizes", "kernel", "dilation"), CONVOLUTIONS)
def test_trained_weights_keep_the_fast_method(sizes, kernel, dilation):
    """Only its last bits tell it from the direct sum."""
    nodes, feeds, weights = (
        [convolution(kernel, dilation)],
        {"x": floats(1, *sizes)},
        {"w": floats(37, sizes[0], *kernel)},
    )
    direct = runner([("cpu", {"winograd": 0})])(nodes, feeds, weights)
    assert np.mean(on_cpu(nodes, feeds, weights) != direct) > 0.5


STATISTICS = {"scale": f32([1]), "bias": f32([0]), "mean": f32([100000]), "variance": f32([0.0123])}
NORMALIZE = node("BatchNormalization", "c scale bias mean variance", "y", epsilon=0.0)


@pytest.mark.parametrize("before", [node("Identity", "x", "c"), node("Conv", "x one", "c")])
@pytest.mark.parametrize("after", [[NORMALIZE], [node("Sub", "c mean", "d"), node("Mul", "d factor", "y")]])
def test_a_large_mean_costs_no_digits(run, before, after):
    constants = STATISTICS | {"one": f32([[[[1]]]]), "factor": f32([0.0123**-0.5])}
    y = run([before, *after], {"x": f32([100001, 100000]).reshape(2, 1, 1, 1)}, constants)
    np.testing.assert_allclose(y.ravel(), [0.0123**-0.5, 0], rtol=1e-6, atol=0)


def test_the_optimiser_keeps_those_digits(cli, tmp_path):
    x = f32([100001, 100000]).reshape(2, 1, 1, 1)
    constants = STATISTICS | {"one": f32([[[[1]]]])}
    source = model([node("Conv", "x one", "c"), NORMALIZE], [value("x", shape=x.shape)], ["y"], constants)
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    assert cli("optimize", "model.onnx", "-o", "small.onnx").returncode == 0
    (y,) = turnout.InferenceSession(tmp_path / "small.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y.ravel(), [0.0123**-0.5, 0], rtol=1e-6, atol=0)


DIVISORS, QUOTIENTS = np.meshgrid(f32(range(1, 65)), f32(range(1, 33)))


@pytest.mark.parametrize("rounding", ["Floor", "Ceil", "Identity"])
@pytest.mark.parametrize("before", [node("Identity", "x", "p"), node("MatMul", "x eye", "p")])
@pytest.mark.parametrize("is_fed", [False, True])
def test_an_exact_quotient_stays_exact(run, rounding, before, is_fed):
    nodes = [before, node("Div", "p d", "q"), node(rounding, "q", "y")]
    feeds, constants = {"x": QUOTIENTS * DIVISORS}, {"eye": np.eye(64, dtype=np.float32)}
    (feeds if is_fed else constants)["d"] = DIVISORS[0]
    np.testing.assert_array_equal(run(nodes, feeds, constants), QUOTIENTS)


@pytest.mark.parametrize("count", [7, 41, 47, 55])
def test_the_mean_of_equal_values_is_that_value(run, count):
    x = np.ones((1, 3, count, 2), np.float32)
    for mean in (
        node("AveragePool", "x", "m", kernel_shape=[count, 1]),
        node("GlobalAveragePool", "x", "m"),
        node("ReduceMean", "x", "m"),
        node("Mean", " ".join("x" * count), "m"),
    ):
        assert (run([mean, node("Floor", "m", "y")], {"x": x}) == 1).all(), mean.op_type


def test_normalised_values_that_are_exact_stay_so(run):
    x = np.stack([DIVISORS[0], -DIVISORS[0]], -1)
    spelt = [
        node("ReduceMean", "x last", "mean"),
        node("Sub", "x mean", "centred"),
        node("Mul", "centred centred", "squares"),
        node("ReduceMean", "squares last", "variance"),
        node("Add", "variance zero", "padded"),
        node("Sqrt", "padded", "deviation"),
        node("Div", "centred deviation", "n"),
    ]
    for nodes in (spelt, [node("LayerNormalization", "x ones", "n", epsilon=0.0)]):
        constants = {"last": i64([-1]), "zero": f32(0), "ones": f32([1, 1])}
        np.testing.assert_array_equal(run([*nodes, node("Floor", "n", "y")], {"x": x}, constants), np.sign(x))


def test_a_difference_that_cancels_is_zero(run):
    x = floats(64)
    nodes = [node("Mul", "x x", "square"), node("Sub", "square same", "d"), node("Sqrt", "d", "y")]
    assert not run(nodes, {"x": x, "same": x * x}).any()
    edges = [node("MatMul", "x w", "sum"), node("Mul", "sum tenth", "scaled"), node("Sign", "scaled", "y")]
    assert not run(edges, {"x": f32([[7, 7, 7, 7]])}, {"w": f32([[1], [5], [-3], [-3]]), "tenth": f32(0.1)}).any()


def test_a_zero_keeps_its_sign(run):
    nodes = [node("MatMul", "x w", "sum"), node("Mul", "sum minus", "scaled"), node("Reciprocal", "scaled", "y")]
    assert (run(nodes, {"x": f32([[0, 0]])}, {"w": floats(2, 3), "minus": f32(-2)}) == -np.inf).all()


@pytest.mark.parametrize("before", [node("Identity", "x", "p"), node("MatMul", "x w", "p")])
def test_adding_a_huge_number_rounds(run, before):
    nodes = [before, node("Add", "p huge", "q"), node("Sub", "q huge", "y")]
    x = f32([[0.3, 0.3, 0.3, 1.4]])
    y = run(nodes, {"x": x}, {"w": np.ones((4, 4), np.float32), "huge": f32(12582912)})
    np.testing.assert_array_equal(y, np.rint(x) if before.op_type == "Identity" else np.full((1, 4), 2))


def test_a_cast_to_float16_rounds(run):
    nodes = [node("Cast", "x", "half", to=10), node("Cast", "half", "y", to=1)]
    assert run(nodes, {"x": f32([1.0001, 70000])}).tolist() == [1, np.inf]


@pytest.mark.parametrize(
    ("op_type", "x", "expected"),
    [
        ("Softplus", -20, math.log1p(math.exp(-20))),
        ("Erf", 1e-6, math.erf(1e-6)),
        ("Elu", -1e-6, math.expm1(-1e-6)),
        ("Celu", -1e-6, math.expm1(-1e-6)),
        ("Mish", -20, -20 * math.exp(-20)),
        ("Gelu", -5, -2.5 * math.erfc(5 / 2**0.5)),
        ("Sigmoid", -40, math.exp(-40)),
        ("Tanh", 1e-6, 1e-6),
        ("ThresholdedRelu", -np.inf, 0),
    ],
)
def test_the_tail_of_a_function(run, op_type, x, expected):
    np.testing.assert_allclose(run([node(op_type, "x", "y")], {"x": f32([x] * 8)}), expected, rtol=1e-3)


@pytest.mark.parametrize("provider", ["opencl", "openvino"])
@pytest.mark.parametrize(
    "form", [node("Relu", "x", "y"), node("MaxPool", "x", "y", kernel_shape=[2]), node("Softmax", "x", "y")]
)
def test_a_nan_is_passed_on(request, provider, form):
    source, x = model([form], [value("x", shape=[1, 1, 4])], ["y"]).SerializeToString(), f32([[[np.nan, 1, 2, 3]]])
    placed = turnout.InferenceSession(source, providers=[request.getfixturevalue(provider), "cpu"])
    np.testing.assert_array_equal(placed.run(None, {"x": x})[0], plainly([form], {"x": x}))


def test_a_nan_that_arises_is_passed_on(run):
    y = run([node("Log", "x", "l"), node("Neg", "l", "n"), node("Relu", "n", "y")], {"x": f32([-1, 1])})
    np.testing.assert_array_equal(y, [np.nan, 0])


@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_a_compiler_picks_the_same_nearest_pixel(openvino, coordinates, rounding):
    settings = {"mode": "nearest", "nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
    for size, to in [(20, 6), (14, 19), (41, 123), (47, 329), (3, 123), (5, 30)]:
        arguments = (
            [node("Resize", "x _ _ to", "y", **settings)],
            {"x": floats(1, 1, 1, size)},
            {"to": i64([1, 1, 1, to])},
        )
        np.testing.assert_array_equal(runner([openvino, "cpu"])(*arguments), plainly(*arguments), (size, to))
