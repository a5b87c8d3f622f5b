"""Prints the path of each named model, downloading those that are missing."""

import argparse
import sys

from tools.models import EXPORTED_MODELS, FETCHED_MODELS, UnreachableError, model_path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.models", description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all that need no PyTorch")
    parser.add_argument("--exported", action="store_true", help="the models that come from PyTorch")
    arguments = parser.parse_args()
    try:
        for name in arguments.names or (EXPORTED_MODELS if arguments.exported else FETCHED_MODELS):
            print(model_path(name))
    except (UnreachableError, FileNotFoundError, KeyError) as error:
        sys.exit(error.args[0])


if __name__ == "__main__":
    main()
