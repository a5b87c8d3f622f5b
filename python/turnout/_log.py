"""Receives the library's messages."""

import sys
import warnings

from turnout._errors import FallbackWarning

WARNING = 2


def emit(level: int, text: str, is_fallback: bool) -> None:
    if level != WARNING:
        print(f"turnout: {text}", file=sys.stderr)
        return
    warnings.warn(text, FallbackWarning if is_fallback else UserWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """Counts, from emit(), up to the first frame outside this package."""
    depth = 1
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        depth, frame = depth + 1, frame.f_back
    return depth
