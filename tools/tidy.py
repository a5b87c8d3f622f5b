"""Runs clang-tidy on the build's translation units, and fails if one of the given sources is in none of them."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [
    "clang-tidy-14",
    "--quiet",
    # Unity files are in the build folder, which need not be below the configuration.
    f"--config-file={ROOT / '.clang-tidy'}",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-fno-caret-diagnostics",
    "--extra-arg=-fdelayed-template-parsing",
]
# Clang refuses GCC's options for scheduling instructions.
GCC_ONLY = re.compile(r" -fsched[\w-]+")


def sources_of(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit.resolve()}
    return {(unit.parent / name).resolve() for name in re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    wanted = {source.resolve() for source in arguments.sources}
    commands = GCC_ONLY.sub("", (arguments.build / "compile_commands.json").read_text())
    every_unit = {Path(entry["directory"], entry["file"]) for entry in json.loads(commands)}
    units = {unit: sources for unit in every_unit if (sources := sources_of(unit) & wanted)}
    if uncovered := wanted.difference(*units.values()):
        for source in sorted(uncovered):
            print(f"{source}: error: no target compiles this file, so it cannot be checked", file=sys.stderr)
        return 1

    def check(unit: Path) -> bool:
        command = [*COMMAND, "-p", database, str(unit)]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        print(result.stdout, end="", flush=True)
        return result.returncode == 0

    # The largest go first, so that no core waits long at the end.
    order = sorted(units, key=lambda unit: -sum(source.stat().st_size for source in units[unit]))
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(arguments.jobs) as pool:
        Path(database, "compile_commands.json").write_text(commands)
        passed = list(pool.map(check, order))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
