"""Chats with SmolLM2-135M-Instruct, whose weights come from the Hugging Face hub.

After `make demo`, run it with `.venv/bin/python -m examples.chat`. An empty line ends the conversation.
"""

import argparse
import sys
import time
from collections.abc import Iterator

import numpy as np
from tokenizers import Tokenizer

import turnout
from tools.models import UnreachableError, model_path
from tools.models.llama import PRECISIONS, SMOLLM2_SHAPE

CAPACITY = 4096
SYSTEM = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"


class Conversation:
    def __init__(self, precision: str) -> None:
        path = model_path(f"smollm2_{precision}")
        self.tokenizer = Tokenizer.from_file(str(path.with_name("smollm2.tokenizer.json"))).compile()
        self.session = turnout.InferenceSession(path, providers=["cpu"])
        self.binding = self.session.io_binding()
        self.binding.bind_output("logits")
        # One buffer is both a layer's past and its present, so a token only adds a row to it.
        for past in self.session.get_inputs()[2:]:
            shape = (1, SMOLLM2_SHAPE.kv_heads, CAPACITY, SMOLLM2_SHAPE.head_size)
            cache = np.zeros(shape, "f2" if "16" in past.type else "f4")
            value = turnout.OrtValue.ortvalue_from_numpy(cache)
            self.binding.bind_ortvalue_input(past.name, value)
            self.binding.bind_ortvalue_output(past.name.replace("past_key_values", "present"), value)
        self.held = 0
        self.unread = self.encode(SYSTEM)

    def encode(self, markup: str) -> list[int]:
        return list(self.tokenizer.encode(markup).ids)

    def next_token(self) -> int:
        """Gives the model what it has not read yet, and takes the likeliest token after that."""
        self.held += len(self.unread)
        self.binding.bind_cpu_input("input_ids", np.array([self.unread]))
        self.binding.bind_cpu_input("attention_mask", np.ones((1, self.held), np.int64))
        self.session.run_with_iobinding(self.binding)
        self.unread = [int(self.binding.get_outputs()[0].numpy()[0, -1].argmax())]
        return self.unread[0]

    def answer(self, question: str, max_tokens: int) -> Iterator[str]:
        """Yields a piece of text for each token."""
        # As plain text, so that a question cannot end its own turn.
        words = list(self.tokenizer.encode(question, encode_special_tokens=True).ids)
        turn = self.encode("<|im_start|>user\n") + words + self.encode("<|im_end|>\n<|im_start|>assistant\n")
        if self.held + len(self.unread) + len(turn) + max_tokens > CAPACITY:
            raise OverflowError(f"The conversation does not fit the cache of {CAPACITY} tokens.")
        self.unread += turn
        end, pending = self.encode("<|im_end|>"), []
        for _ in range(max_tokens):
            token = self.next_token()
            if [token] == end:
                self.unread = []
                break
            pending.append(token)
            # A character may take several tokens.
            text = self.tokenizer.decode(pending)
            is_whole = not text.endswith("\N{REPLACEMENT CHARACTER}")
            yield text if is_whole else ""
            pending = [] if is_whole else pending
        self.unread += self.encode("<|im_end|>\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.chat", description=__doc__)
    parser.add_argument("--precision", choices=PRECISIONS, default="f16", help="of the weights (default: f16)")
    parser.add_argument("--max-tokens", type=int, default=256, help="in one answer (default: 256)")
    arguments = parser.parse_args()
    try:
        conversation = Conversation(arguments.precision)
        while question := input("> ").strip():
            begin, count = time.perf_counter(), 0
            for piece in conversation.answer(question, arguments.max_tokens):
                print(piece, end="", flush=True)
                count += 1
            print(f"\n[{count} tokens, {count / (time.perf_counter() - begin):.0f} a second]")
    except (UnreachableError, OverflowError) as error:
        sys.exit(str(error))
    except (EOFError, KeyboardInterrupt):
        print()


if __name__ == "__main__":
    main()
