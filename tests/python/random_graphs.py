"""Small seeded graphs, rich in what the passes rewrite. Each choice of a pattern is now and then slightly wrong."""

import math

import numpy as np
from onnx import TensorProto, helper

from node_models import i64, model, value


class Builder:
    """Every pattern takes and gives a value of shape [batch, rows, columns], of about unit size."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.outputs = [], {}, []
        self.shape = [int(self.random.integers(1, 4)), self.pick(2, 4, 6), self.pick(4, 6, 16, 18)]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def mostly(self, usual, *misses):
        return usual if self.random.random() < 0.85 else self.pick(*misses)

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.float32(array) if isinstance(array, float) else np.asarray(array)
        return name

    def weight(self, *shape, spread=0.5):
        return self.random.uniform(-spread, spread, shape).astype(np.float32)

    def op(self, op_type, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [result], **attributes))
        # A value that someone else needs too must survive a fusion.
        if self.random.random() < 0.03:
            self.outputs.append(result)
        return result

    def either_way(self, op_type, a, b):
        return self.op(op_type, *self.pick((a, b), (b, a)))

    def layer_normalization(self, x):
        def mean(y):
            return self.op("ReduceMean", y, i64(self.mostly(axes, [1], [0])))

        axes = self.pick([-1], [2], [1, 2])
        centred = self.op("Sub", x, mean(x))
        square = self.mostly(
            self.pick(("Pow", centred, 2.0), ("Mul", centred, centred)), ("Pow", centred, 4.0), ("Mul", x, x)
        )
        root = self.op("Sqrt", self.either_way("Add", mean(self.op(*square)), self.pick(0.01, 0.5)))
        y = self.op(self.mostly("Div", "Mul"), self.mostly(centred, x), root)
        return self.either_way("Add", self.either_way("Mul", y, self.parameter()), self.parameter())

    def parameter(self):
        _, rows, columns = self.shape
        return self.weight(*self.mostly([columns], [rows, 1], [1, rows, columns], [], [1, 1, 1]), spread=1)

    def gelu(self, x):
        if self.pick(True, False):
            curve = self.op(
                "Erf", self.op(*self.mostly(("Div", x, math.sqrt(2)), ("Mul", x, math.sqrt(0.5)), ("Div", x, 1.4)))
            )
        else:
            cubic = self.either_way("Mul", self.op("Pow", x, self.mostly(3.0, 2.0)), self.mostly(0.044715, 0.05))
            curve = self.op("Tanh", self.either_way("Mul", self.either_way("Add", x, cubic), math.sqrt(2 / math.pi)))
        factors = [x, self.either_way("Add", curve, self.mostly(1.0, 1.01)), self.mostly(0.5, 0.51)]
        first, second, third = (factors[i] for i in self.random.permutation(3))
        return self.either_way("Mul", self.op("Mul", first, second), third)

    def dense(self, x):
        columns = self.shape[2]
        if self.pick(True, True, False):
            y = self.op("MatMul", x, self.weight(columns, columns))
        else:
            flat = self.op("Flatten", x, axis=2)
            options = {"transB": self.pick(0, 1), "alpha": self.pick(1.0, 0.5), "beta": self.pick(1.0, -2.0)}
            y = self.op(
                "Reshape",
                self.op("Gemm", flat, self.weight(columns, columns), self.weight(columns), **options),
                self.op("Shape", x),
            )
        return self.epilogue(y, x, self.parameter)

    def epilogue(self, y, residual, parameter):
        for _ in range(self.random.integers(4)):
            y = self.pick(
                lambda y: self.either_way(self.pick("Add", "Mul", "Sub"), y, parameter()),
                lambda y: self.either_way(self.pick("Add", "Sub"), y, residual),
                lambda y: self.op("Div", y, self.pick(2.0, -0.7)),
                lambda y: self.op(self.pick("Relu", "Sigmoid", "Neg", "HardSwish", "LeakyRelu"), y),
                lambda y: self.op("Clip", y, *self.mostly((-0.3, 0.4), (0.4, -0.3), ("", 0.1))),
            )(y)
        return y

    def attention(self, x):
        _, rows, columns = self.shape
        heads = [self.op("Reshape", self.dense(x), i64([0, 0, 2, columns // 2])) for _ in range(3)]
        query, values = (self.op("Transpose", each, perm=[0, 2, 1, 3]) for each in heads[:2])
        scores = self.op(
            "MatMul", self.op("Mul", query, self.pick(1.0, 0.5)), self.op("Transpose", heads[2], perm=[0, 2, 3, 1])
        )
        scores = self.op(*self.mostly(("Div", scores, 3.0), ("Mul", scores, -0.2), ("Mul", scores, self.weight(rows))))
        if mask := self.pick(None, [rows], [rows, rows], [2, 1, rows], [rows, 1]):
            scores = self.either_way(self.mostly("Add", "Sub"), scores, self.weight(*mask, spread=3))
        weights = self.op(self.mostly("Softmax", "LogSoftmax"), scores, axis=self.mostly(-1, 2, 1))
        if self.pick(True, False):
            weights = self.op("Where", self.op("IsNaN", weights), self.mostly(0.0, 1.0), weights)
        merged = self.op("Transpose", self.op("MatMul", weights, values), perm=self.mostly([0, 2, 1, 3], [0, 3, 1, 2]))
        return self.op("Reshape", merged, i64([-1, rows, columns]))

    def convolution(self, x):
        _, channels, columns = self.shape
        image = self.op("Reshape", x, i64([0, 0, 2, columns // 2]))
        group, size = self.pick(1, 2, channels), self.pick(1, 3)
        pads, y = [size // 2] * 4, image
        if size == 3 and self.pick(True, False):
            mode = self.mostly("constant", "edge", "reflect")
            pads, y = [0] * 4, self.op("Pad", y, i64([0, 0, 1, 1] * 2), self.mostly(0.0, 0.5), mode=mode)
        if self.mostly(True, False):
            y = self.op("Conv", y, self.weight(channels, channels // group, size, size), group=group, pads=pads)
        else:
            y = self.op(self.pick("MaxPool", "AveragePool"), y, kernel_shape=[size, size], pads=pads)
        if self.pick(True, False):
            y = self.op("BatchNormalization", y, *(self.weight(channels) for _ in range(3)), self.weight(channels) + 1)
        y = self.epilogue(y, image, lambda: self.weight(*self.mostly([channels, 1, 1], [columns // 2], [])))
        return self.op("Reshape", y, i64([0, 0, -1]))

    def movement(self, x):
        _, rows, columns = self.shape
        order = self.random.permutation(3)
        y = self.op("Transpose", x, perm=order.tolist())
        y = self.pick(
            lambda: self.op("Identity", y),
            lambda: self.op("Cast", self.op("Cast", y, to=self.pick(TensorProto.DOUBLE, TensorProto.FLOAT)), to=1),
            lambda: self.op("Squeeze", self.op("Unsqueeze", y, i64([1])), i64([1])),
            lambda: self.op("Slice", y, *(i64([each]) for each in self.pick((0, 99, 1, 1), (-1, -99, 1, -1)))),
            lambda: self.op("Expand", y, self.pick(i64([1]), self.op("Shape", y))),
            lambda: self.op(*self.pick(("Mul", y, 1.0), ("Add", y, 0.0), ("Sub", y, 0.0), ("Sub", 0.0, y))),
        )()
        y = self.op("Transpose", y, perm=self.mostly(np.argsort(order), self.random.permutation(3)).tolist())
        batch = self.op("Unsqueeze", self.op("Gather", self.op("Shape", x), i64(0)), i64([0]))
        return self.op("Reshape", y, self.op("Concat", batch, i64([self.pick(rows, -1), columns]), axis=0))

    def softmax(self, x):
        axis = self.pick(-1, 1, 0)
        largest = self.op(self.mostly("ReduceMax", "ReduceMin"), x, i64([self.mostly(axis, 2)]))
        shifted = self.op("Sub", x, largest)
        powers = self.op("Exp", self.mostly(shifted, x))
        total = self.op(self.mostly("ReduceSum", "ReduceMean"), powers, i64(self.mostly([axis], [1], [1, 2])))
        if self.pick(True, False):
            return self.op("Div", self.mostly(powers, shifted), total)
        return self.op("Sub", self.mostly(shifted, x), self.op("Log", total))

    def twins(self, x):
        first, second = self.op("Softmax", x, axis=1), self.op("Softmax", x, axis=self.mostly(1, 2))
        return self.op("Add", self.op("Mul", first, 2.0), self.op("Mul", second, self.mostly(2.0, 3.0)))


def random_model(seed):
    """The model and its feeds."""
    b = Builder(seed)
    x = "x"
    for _ in range(b.random.integers(1, 5)):
        x = b.pick(b.layer_normalization, b.gelu, b.dense, b.attention, b.convolution, b.movement, b.softmax, b.twins)(
            x
        )
        x = b.op("Tanh", x) if b.pick(True, False, False) else x
    declared = value("x", shape=b.pick(b.shape, ["batch", *b.shape[1:]], [None] * 3))
    source = model(b.nodes, [declared], list(dict.fromkeys([x, *b.outputs])), b.constants)
    return source, {"x": b.weight(*b.shape, spread=2)}
