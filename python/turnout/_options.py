"""Settings of a session and of a run. docs/python.md says which of them have an effect."""

import enum
import operator
from collections.abc import Mapping

from turnout import _core
from turnout._errors import InvalidArgument
from turnout._providers import Substitutes

NO_CPU_FALLBACK = "session.disable_cpu_ep_fallback"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Read when a session is created; later changes do not reach it."""

    # With slots, a misspelt or unsupported option is an AttributeError and not silently ignored.
    __slots__ = (
        "_config",
        "_dimensions",
        "disable_cpu_ep_fallback",
        "enable_cpu_mem_arena",
        "enable_mem_pattern",
        "enable_mem_reuse",
        "execution_mode",
        "graph_optimization_level",
        "inter_op_num_threads",
        "intra_op_num_threads",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "pins",
        "prepare_reserve",
        "substitutes",
        "use_deterministic_compute",
    )

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.log_severity_level = -1
        self.disable_cpu_ep_fallback = False
        self.prepare_reserve = False
        self.pins: Mapping[str, str] = {}
        self.substitutes: Substitutes | None = None
        self._config: dict[str, str] = {}
        self._dimensions: dict[str, int] = {}

        # These tune machinery that Turnout does not have, and have no effect.
        self.inter_op_num_threads = 0
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.enable_cpu_mem_arena = True
        self.enable_mem_pattern = True
        self.enable_mem_reuse = True
        self.use_deterministic_compute = False
        self.log_verbosity_level = 0
        self.logid = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"a config entry's key and value must be strings, not {key!r} and {value!r}")
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._config:
            raise RuntimeError(f"SessionOptions does not have configuration with key: {key}")
        return self._config[key]

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        """Fixes a named dimension of the inputs, as if the file had this size."""
        self._dimensions[dim_name] = operator.index(dim_value)


class RunOptions(_core.RunOptions):
    """Settings of a run. Only `terminate` has an effect."""

    __slots__ = ("log_severity_level", "log_verbosity_level", "logid")

    def __init__(self) -> None:
        super().__init__()
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""


_default_severity = 2


def set_default_logger_severity(severity: int) -> None:
    """Sets the log level of later sessions that choose none: 0 verbose, 1 info, 2 warning, 3 error, 4 fatal."""
    global _default_severity
    _default_severity = _checked_severity(severity)


def log_level(options: SessionOptions) -> int:
    return _default_severity if options.log_severity_level == -1 else _checked_severity(options.log_severity_level)


def optimization(options: SessionOptions) -> _core.OptimizationLevel:
    match GraphOptimizationLevel(options.graph_optimization_level):
        case GraphOptimizationLevel.ORT_DISABLE_ALL:
            return _core.OptimizationLevel.NONE
        case GraphOptimizationLevel.ORT_ENABLE_BASIC:
            return _core.OptimizationLevel.BASIC
        case _:
            return _core.OptimizationLevel.ALL


def config(options: SessionOptions) -> dict[str, str]:
    return options._config | ({NO_CPU_FALLBACK: "1"} if options.disable_cpu_ep_fallback else {})


def pins(options: SessionOptions) -> dict[str, str]:
    if not isinstance(options.pins, Mapping):
        raise TypeError(f"pins must be a dict from patterns to providers, not {type(options.pins)}")
    return dict(options.pins)


def allows_cpu_fallback(options: SessionOptions) -> bool:
    return config(options).get(NO_CPU_FALLBACK) != "1"


def _checked_severity(severity: int) -> int:
    if severity not in range(5):
        raise InvalidArgument(f"the log severity must be from 0 (verbose) to 4 (fatal), not {severity!r}")
    return int(severity)
