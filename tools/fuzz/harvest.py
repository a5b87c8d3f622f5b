"""A pytest plugin that saves the small models which the tests build, as seeds: `-p tools.fuzz.harvest --seeds DIR`."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

import turnout

LARGEST = 6000


def with_constants(content: bytes, feeds: dict[str, Any]) -> bytes:
    """The fuzzer makes up what is fed, so values that matter, such as shapes, must be in the model."""
    model = onnx.load_from_string(content)
    for index, declared in reversed(list(enumerate(model.graph.input))):
        array = feeds.get(declared.name)
        if isinstance(array, np.ndarray) and (array.nbytes <= 64 if index else array.dtype.kind in "iu"):
            model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
            del model.graph.input[index]
    return bytes(model.SerializeToString())


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--seeds", type=lambda text: Path(text).absolute())


def pytest_configure(config: Any) -> None:
    session: Any = turnout.InferenceSession
    create, run = session.__init__, session.run

    def save(content: bytes) -> None:
        if len(content) <= LARGEST:
            (config.getoption("seeds") / hashlib.sha1(content).hexdigest()).write_bytes(content)

    def create_and_save(self: Any, source: Any, *arguments: Any, **options: Any) -> None:
        self.seed = source if isinstance(source, bytes) and len(source) <= LARGEST else b""
        save(self.seed)
        create(self, source, *arguments, **options)

    def run_and_save(self: Any, output_names: Any, input_feed: Any, *arguments: Any, **options: Any) -> Any:
        results = run(self, output_names, input_feed, *arguments, **options)
        with contextlib.suppress(Exception):  # Some tests damage a model beyond what onnx reads.
            save(with_constants(self.seed, input_feed))
        return results

    session.__init__, session.run = create_and_save, run_and_save
