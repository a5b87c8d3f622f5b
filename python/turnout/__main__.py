"""Runs a script or a module with Turnout in the place of onnxruntime."""

import argparse
import runpy
import sys
from pathlib import Path
from types import ModuleType

import turnout
from turnout import _core

EXAMPLES = """examples:
  python -m turnout app.py --port 8000
  python -m turnout --providers rocm --strict --explain -m package.module"""


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m turnout",
        usage="%(prog)s [--providers LIST] [--strict] [--explain] (script.py | -m module) [arguments]",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--providers", metavar="LIST", help="replaces the script's, as in opencl:device_id=1,cpu")
    parser.add_argument("--strict", action="store_true", help="makes a fallback to the CPU an error")
    parser.add_argument("--explain", action="store_true", help="prints where each session's nodes run")
    parser.add_argument("-m", dest="is_module", action="store_true", help="what follows is a module, not a file")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script or the module, and its own arguments")
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name a script, or a module after -m")
    target = arguments.command[0]
    if not arguments.is_module and not Path(target).is_file():
        parser.error(f"there is no file {target!r}; commands such as run and doctor belong to the program `turnout`")

    try:
        providers = [] if arguments.providers is None else _core.parse_providers(arguments.providers)
    except turnout.InvalidArgument as error:
        parser.error(str(error))

    _core.set_overrides(providers, arguments.strict, arguments.explain)
    turnout.alias_onnxruntime()
    sys.argv = arguments.command
    # It stays after the script's last line, for its threads and exit handlers, which runpy's own would not.
    script = sys.modules["__main__"] = ModuleType("__main__")
    if arguments.is_module:
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]
        return
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(target).resolve().parent)
    script.__file__ = str(Path(target).absolute())
    exec(compile(Path(target).read_bytes(), script.__file__, "exec"), vars(script))


if __name__ == "__main__":
    main()
