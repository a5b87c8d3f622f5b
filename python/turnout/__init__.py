"""An ONNX inference runtime with onnxruntime's interface: `import turnout as onnxruntime`."""

from turnout import _core, _providers
from turnout._core import ModelMetadata, NodeArg, Placement
from turnout._errors import (
    Error,
    Fail,
    FallbackWarning,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    PlacementError,
    ProviderError,
)
from turnout._errors import NotImplemented as NotImplemented  # not in __all__: `import *` would hide the built-in
from turnout._options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from turnout._providers import (
    configure,
    devices,
    get_available_providers,
    get_device,
    register_execution_provider_library,
)
from turnout._session import InferenceSession

__version__: str = _core.version

_providers.announce_package_folders()

__all__ = [
    "Error",
    "ExecutionMode",
    "Fail",
    "FallbackWarning",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "Placement",
    "PlacementError",
    "ProviderError",
    "RunOptions",
    "SessionOptions",
    "configure",
    "devices",
    "get_available_providers",
    "get_device",
    "register_execution_provider_library",
    "set_default_logger_severity",
]
