"""The exceptions, under all of onnxruntime's names."""

from turnout import _errors

globals().update({each.__name__: each for each in _errors.Error.__subclasses__()}, **_errors.ONNXRUNTIME_NAMES)
