"""Receives the library's messages."""

import sys
import warnings

from turnout._errors import FallbackWarning

WARNING = 2


def emit(level: int, text: str, is_fallback: bool) -> None:
    if level != WARNING:
        print(f"turnout: {text}", file=sys.stderr)
        return
    # Past this function and the session's method lies the caller's line.
    warnings.warn(text, FallbackWarning if is_fallback else UserWarning, stacklevel=3)
