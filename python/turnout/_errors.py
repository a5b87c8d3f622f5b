"""The exceptions, under onnxruntime's names. The C++ module raises them by name."""


class Error(Exception):
    """Every failure that Turnout reports. A session stays usable after one."""

    node: str | None = None
    """The node at fault, where a single one is."""


class NoSuchFile(Error):
    """The model or its external data cannot be opened."""


class InvalidProtobuf(Error):
    """The bytes are not an ONNX model, or are cut short."""


class InvalidArgument(Error, ValueError):
    """An option or an input is wrong. Also a ValueError, which is what onnxruntime raises for a missing input."""


class InvalidGraph(Error):
    """The model breaks the ONNX specification."""


class NotImplemented(Error):
    """The model is valid, but needs an operator or a type that Turnout lacks."""


class Fail(Error):
    """Anything else: a newer opset, a cancelled run, no memory left."""


class PlacementError(Error):
    """The listed providers, or the pins, leave a node with nowhere to run."""


class ProviderError(Error):
    """A device or its driver failed."""

    cause: str
    """One of "unavailable", "busy", "out_of_memory", "lost", "timeout" and "compile"."""


class FallbackWarning(UserWarning):
    """Work will not run where the list of providers asked for it."""


# Turnout raises none of these, but programs name them in their `except` clauses.
_NEVER_RAISED = (
    "DeviceReset",
    "EngineError",
    "ModelLoadCanceled",
    "ModelLoaded",
    "NoModel",
    "NotFound",
    "RuntimeException",
)
ONNXRUNTIME_NAMES: dict[str, type[Error]] = {
    "EPFail": ProviderError,
    "NotImplemented": NotImplemented,
    **{name: type(name, (Error,), {}) for name in _NEVER_RAISED},
}

# Tracebacks and pickles should name the public module.
for _class in (FallbackWarning, Error, *Error.__subclasses__()):
    _class.__module__ = "turnout"
