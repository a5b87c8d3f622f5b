"""Where programs written for onnxruntime look for its exceptions."""

from turnout.capi import onnxruntime_pybind11_state as onnxruntime_pybind11_state
