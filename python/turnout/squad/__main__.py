"""Exact match, F1 and throughput of a question-answering model on a SQuAD file, for each list of providers."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import turnout
from turnout._core import parse_providers
from turnout.squad._answers import answer
from turnout.squad._data import InputError, read_questions
from turnout.squad._models import locate
from turnout.squad._scores import score
from turnout.squad._windows import Cutter

ROW = "{providers:<{width}}{questions:>11}{exact_match:>13.2f}{f1:>8.2f}{questions_per_second:>13.1f}  {ran}"
EXAMPLES = """examples:
  python -m turnout.squad --model distilbert/distilbert-base-cased-distilled-squad --data dev-v1.1.json
  python -m turnout.squad --model exported/ --data dev-v2.0.json --providers gpu --providers cpu --limit 500"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m turnout.squad",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--model", required=True, help="an ONNX file, a folder that holds one, or a name on the Hugging Face hub"
    )
    parser.add_argument("--data", required=True, type=Path, help="SQuAD v1.1 or v2.0, as JSON or JSON Lines")
    parser.add_argument(
        "--providers", action="append", metavar="LIST", help="as in gpu,cpu; repeat it to compare several"
    )
    parser.add_argument("--tokenizer", type=Path, metavar="FILE", help="default: the tokenizer.json beside the model")
    parser.add_argument("--limit", type=positive, metavar="N", help="take only the first N questions")
    parser.add_argument("--batch", type=positive, default=8, metavar="N", help="windows in a run (default 8)")
    parser.add_argument("--length", type=positive, default=384, metavar="N", help="tokens in a window (default 384)")
    parser.add_argument(
        "--overlap", type=positive, default=128, metavar="N", help="tokens that windows share (default 128)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser.parse_args()


def open_session(model: Path, providers: str) -> turnout.InferenceSession:
    """As on the command line, only what is listed may run. A failover would pass the CPU off as the provider."""
    options = turnout.SessionOptions()
    options.disable_cpu_ep_fallback = bool(providers)
    session = turnout.InferenceSession(
        model, options, parse_providers(providers) if providers else None, enable_fallback=False
    )
    where_it_runs(session)
    return session


def where_it_runs(session: turnout.InferenceSession) -> str:
    placement = json.loads(session.placement().to_json())
    total = sum(node["work"] for node in placement["nodes"]) or 1
    parts = []
    for position, provider in enumerate(placement["providers"]):
        place = "compute", provider["name"], provider["device_id"]
        nodes = [node for node in placement["nodes"] if (node["role"], node["provider"], node["device_id"]) == place]
        if nodes:
            parts.append(
                f"{sum(node['work'] for node in nodes) / total:.0%} on {provider['label']} ({provider['detail']})"
            )
        elif position == 0:
            reason = "it is given no node" if provider["usable"] else provider["detail"]
            raise InputError(f"{provider['label']} does none of the work: {reason}")
    return ", ".join(parts)


def evaluate(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    questions = read_questions(arguments.data)
    may_abstain = not all(question.answers for question in questions)
    questions = questions[: arguments.limit]
    model, tokenizer = locate(arguments.model)
    cutter = Cutter(arguments.tokenizer or tokenizer, arguments.length, arguments.overlap)
    windows = [window for number, question in enumerate(questions) for window in cutter.windows(number, question)]
    # All are opened first, so that a provider which is not there shows before minutes of work on another.
    sessions = [(providers or "default", open_session(model, providers)) for providers in arguments.providers or [""]]
    results = []
    for label, session in sessions:
        answers, seconds = answer(session, questions, windows, arguments.batch, cutter.padding, may_abstain, label)
        exact, f1 = score(questions, answers)
        figures = {
            "questions": len(questions),
            "exact_match": exact,
            "f1": f1,
            "questions_per_second": len(questions) / seconds,
        }
        results.append({"providers": label, **figures, "ran": where_it_runs(session)})
    return results


def main() -> None:
    arguments = parse_arguments()
    try:
        results = evaluate(arguments)
    except (InputError, turnout.Error) as error:
        sys.exit(f"turnout.squad: {error}")
    if arguments.json:
        print(json.dumps({"version": 1, "results": results}, indent=2))
        return
    width = max(len("providers"), *(len(result["providers"]) for result in results))
    print(f"{'providers':<{width}}  questions  exact match      F1  questions/s  ran")
    for result in results:
        print(ROW.format(width=width, **result))


if __name__ == "__main__":
    main()
