"""Models that are made here: by onnxruntime's optimiser, by scikit-learn from the data that it ships, and by code."""

import functools
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnx

from tools.models.cache import cached_path, staging
from tools.models.hub import fetch_from_hub
from tools.models.inputs import Feeds
from tools.models.llama import PRECISIONS, write_half_billion, write_smollm2
from tools.models.resnet import write_resnet18

PIPELINES = ("random_forest", "gradient_boosting", "tfidf_logistic")
WRITTEN = {
    "one_node": "g (float[batch, 16] x) => (float[batch, 16] y) { y = Relu(x) }",
    "attention": """g (float[batch, 12, length, 64] x) => (float[batch, 12, length, 64] y) {
        keys = Transpose<perm = [0, 1, 3, 2]>(x)
        scores = MatMul(x, keys)
        weights = Softmax(scores)
        y = MatMul(weights, x)
    }""",
}
FROM_WEIGHTS: dict[str, Callable[[Path], None]] = {
    "resnet18_unfolded": write_resnet18,
    **{f"smollm2_{kind}": functools.partial(write_smollm2, precision=kind) for kind in PRECISIONS},
    **{f"half_billion_{kind}": functools.partial(write_half_billion, precision=kind) for kind in PRECISIONS},
}
DERIVED_MODELS = ("minilm_optimized", "kokoro_steady", *PIPELINES, *WRITTEN, *FROM_WEIGHTS)


def dataset(name: str) -> tuple[Feeds, Any]:
    """Handwritten digits, or paragraphs of Python's own manual with the topic that each is from."""
    if name == "tfidf_logistic":
        longest = sorted(topics, key=lambda topic: -len(topics[topic]))[:8]
        pairs = [(text, topic) for topic in longest for text in topics[topic].split("\n\n") if len(text) > 80]
        texts, labels = zip(*pairs, strict=True)
        return {"x": np.array(texts, object).reshape(-1, 1)}, labels
    from sklearn.datasets import load_digits

    features, labels = load_digits(return_X_y=True)
    return {"x": features.astype(np.float32)}, labels


def derive(name: str) -> Path:
    if name in FROM_WEIGHTS and not cached_path(name).exists():
        with staging() as folder:
            FROM_WEIGHTS[name](folder / cached_path(name).name)
    if not cached_path(name).exists():
        model = _train(name) if name in PIPELINES else _parse(name) if name in WRITTEN else _edit(name)
        with staging() as folder:
            onnx.save(model, folder / cached_path(name).name)
    return cached_path(name)


def _parse(name: str) -> Any:
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + WRITTEN[name])


def _edit(name: str) -> Any:
    return _steady_kokoro() if name == "kokoro_steady" else _optimize()


def _steady_kokoro() -> Any:
    """Kokoro takes the phases of nearly silent frequencies, which rounding decides, so no two runtimes agree on its
    sound. This one still computes them, and multiplies them by zero."""
    model = onnx.load(fetch_from_hub("kokoro"))
    place, join = next(
        each for each in enumerate(model.graph.node) if each[1].name == "/decoder/decoder/generator/Concat_3"
    )
    model.graph.initializer.append(onnx.helper.make_tensor("no_phase", onnx.TensorProto.FLOAT, [], [0]))
    phases, join.input[1] = join.input[1], "steady_phases"
    model.graph.node.insert(place, onnx.helper.make_node("Mul", [phases, "no_phase"], ["steady_phases"]))
    return model


def _optimize() -> Any:
    from onnxruntime.transformers.optimizer import optimize_model

    return optimize_model(str(fetch_from_hub("minilm")), "bert", opt_level=0).model


def _train(name: str) -> Any:
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn import ensemble, feature_extraction, linear_model, pipeline, preprocessing

    feeds, labels = dataset(name)
    options = {}
    if name == "random_forest":
        steps = [ensemble.RandomForestClassifier(random_state=0)]
    elif name == "gradient_boosting":
        steps = [preprocessing.StandardScaler(), ensemble.GradientBoostingClassifier(n_estimators=40, random_state=0)]
    else:
        steps = [
            feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2), min_df=2),
            linear_model.LogisticRegression(),
        ]
        # onnxruntime's default is a locale that few machines have.
        options = {id(steps[0]): {"locale": "C.UTF-8"}}
    x = feeds["x"]
    fitted = pipeline.make_pipeline(*steps).fit(x[::2, 0] if x.dtype == object else x[::2], labels[::2])
    kind = StringTensorType if x.dtype == object else FloatTensorType
    return to_onnx(fitted, initial_types=[("x", kind([None, x.shape[1]]))], options=options)
