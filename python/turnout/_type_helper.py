"""What Optimum imports from onnxruntime.transformers in order to bind its buffers."""

from typing import Any

import numpy as np


def _array_name(ort_type: str) -> str:
    element = ort_type.removeprefix("tensor(").removesuffix(")")
    if element == ort_type or element == "string":
        raise ValueError(f"{ort_type} is no tensor of numbers")
    return {"float": "float32", "double": "float64"}.get(element, element)


def _in_torch(name: str) -> Any:
    import torch

    return getattr(torch, name)


class TypeHelper:
    @staticmethod
    def get_input_type(session: Any, name: str) -> str:
        return {each.name: str(each.type) for each in session.get_inputs()}[name]

    @staticmethod
    def get_output_type(session: Any, name: str) -> str:
        return {each.name: str(each.type) for each in session.get_outputs()}[name]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return np.dtype(_array_name(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _in_torch(_array_name(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _in_torch(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return np.dtype(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_numpy_type_map(session: Any) -> dict[str, Any]:
        return {
            each.name: TypeHelper.ort_type_to_numpy_type(each.type)
            for each in (*session.get_inputs(), *session.get_outputs())
        }
