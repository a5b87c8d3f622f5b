"""Lists what programs may rely on, a line each. `python -m tools.public_api` adds what is new to the record."""

import ast
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import turnout

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/public_api.txt"
PROGRAM = Path(turnout.__file__).parents[2] / "bin/turnout"
# The plugin ABI has a version of its own.
HEADERS = [path for path in sorted((ROOT / "include/turnout").glob("*.h")) if path.name != "provider.h"]


def calls_of(name: str, function: Any) -> Iterator[str]:
    """A new parameter that is required, or is not the last, changes an old line."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    required = [each.name for each in parameters if each.default is each.empty and "VAR" not in each.kind.name]
    yield f"{name}({', '.join(required)})"
    for position, each in enumerate(parameters):
        if each.name not in required:
            place = f"{position}" if each.kind is each.POSITIONAL_OR_KEYWORD else each.kind.name.lower()
            yield f"{name}({place}: {each.replace(annotation=each.empty)})"


def names_in(name: str, thing: Any) -> Iterator[str]:
    if inspect.isfunction(thing):
        yield from calls_of(name, thing)
        return
    yield name
    if not inspect.isclass(thing):
        return
    ours = [base for base in thing.__mro__ if base.__module__.startswith("turnout")]
    if issubclass(thing, Exception):
        yield from (f"{name} is {base.__name__}" for base in thing.__mro__[1:-3])
    members = {*getattr(thing, "__members__", ()), *(key for base in ours for key in vars(base))}
    for member in members:
        found = getattr(thing, member)
        if not member.startswith("_") or (member in ("__init__", "__call__") and inspect.isfunction(found)):
            yield from names_in(f"{name}.{member}", found)


def declared_names(module: str, path: Path) -> Iterator[str]:
    """From the text: one module cannot be imported without Ray, and the other's classes are reached only as results."""
    for each in ast.parse(path.read_text()).body:
        if not isinstance(each, ast.ClassDef):
            continue
        for member in each.body:
            if isinstance(member, ast.FunctionDef) and not re.match("_[a-z]", member.name):
                parameters = [argument.arg for argument in [*member.args.args[1:], *member.args.kwonlyargs]]
                yield from (f"{module}.{each.name}.{member.name} {word}".strip() for word in ["", *parameters])
            elif isinstance(member, ast.AnnAssign):
                yield f"{module}.{each.name}.{ast.unparse(member.target)}"


def python_lines() -> Iterator[str]:
    for name in [*turnout.__all__, "NotImplemented", "__version__"]:
        yield from names_in(f"turnout.{name}", getattr(turnout, name))
    yield from declared_names("turnout.ray", ROOT / "python/turnout/ray.py")
    results = ("Place", "Copy", "Trial", "Provider", "Device")
    for line in declared_names("result", ROOT / "python/turnout/_core.pyi"):
        if line.split(".")[1].startswith(results):
            yield line


def flag_lines() -> Iterator[str]:
    def help_of(*command: str | Path) -> str:
        return subprocess.check_output([*command, "--help"], text=True)

    pages = {"turnout": help_of(PROGRAM)}
    for command in re.findall(r"^  ([a-z]+)   ", pages["turnout"], re.MULTILINE):
        pages[f"turnout {command}"] = help_of(PROGRAM, command)
    pages |= {f"python -m {module}": help_of(sys.executable, "-m", module) for module in ("turnout", "turnout.squad")}
    for command, page in pages.items():
        for flags in re.findall(r"^  (-[-\w]+(?:, ?-[-\w]+)*)", page, re.MULTILINE):
            yield from (f"{command} {flag.strip()}" for flag in flags.split(","))


def declarations(header: str) -> Iterator[str]:
    """Each public declaration behind the names of its classes. Fields and enumerators have their positions too."""
    text = re.sub(r"//.*|^#.*|^namespace turnout \{", "", header, flags=re.MULTILINE)
    scopes: list[tuple[str, list[str]]] = []
    statement, depth, private_from = "", 0, sys.maxsize
    for token in re.findall(r"[{}();,]|private:|public:|(?:(?!private:|public:)[^{}();,])+", text):
        words = " ".join(statement.split())
        is_enum = bool(scopes) and scopes[-1][0].startswith("enum")
        opens = re.match(r"(?:enum class|class|struct) \w+", words) if token == "{" and depth == 0 else None
        ends = depth == 0 and (token in ";}" or (token == "," and is_enum))
        depth += (token in "({" and not opens) - (token in ")}" and not ends)
        if opens or ends or (depth == 0 and token == "}" and "(" in words and "= {" not in words.rpartition(")")[2]):
            if words and len(scopes) < private_from:
                # A body, or the initialisers before it, are not part of the interface.
                words = re.sub(r"(\)[ a-z&]*?) (?:\{|: ).*", r"\1", words)
                fields = scopes[-1][1] if scopes and not opens and "(" not in words else None
                place = "" if fields is None else f"[{len(fields)}] "
                yield "".join(f"{name.split()[-1]}::" for name, _ in scopes) + place + words
                if fields is not None:
                    fields.append(words)
            if opens:
                scopes.append((opens[0], []))
            elif ends and token == "}" and scopes:
                private_from = sys.maxsize if private_from == len(scopes) else private_from
                scopes.pop()
            statement = ""
        elif token in ("private:", "public:"):
            private_from = len(scopes) if token == "private:" else sys.maxsize
        else:
            statement += token


def current() -> set[str]:
    headers = (f"{path.name}: {line}" for path in HEADERS for line in declarations(path.read_text()))
    return {*python_lines(), *flag_lines(), *headers}


def recorded() -> set[str]:
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())))
