"""A chat with a language model as onnxruntime-genai's builder writes it. docs/language-models.md has the steps.

python examples/chat.py FOLDER
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import restride

LONGEST_ANSWER = 256


class Conversation:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        # With strided outputs, a cache that is fed back grows in place. Only the last position's logits are needed.
        self.session = restride.InferenceSession(folder / config["filename"], strided_outputs=True, last_logits=True)
        empty = np.zeros((1, config["num_key_value_heads"], 0, config["head_size"]), np.float32)
        self.past = {value.name: empty for value in self.session.get_inputs() if value.name.startswith("past")}
        self.outputs = ["logits", *(name.replace("past_key_values", "present") for name in self.past)]
        self.length = 0

    def next_token(self, tokens: list[int]) -> int:
        """Appends the tokens to what the model has seen, and gives the likeliest one to follow."""
        self.length += len(tokens)
        feed = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, self.length), np.int64)}
        logits, *present = self.session.run(self.outputs, feed | self.past)
        self.past = dict(zip(self.past, present, strict=True))
        return int(logits.argmax())

    def answer(self, prompt: list[int], end: int | None) -> Iterator[int]:
        token = self.next_token(prompt)
        for _ in range(LONGEST_ANSWER):
            if token == end:
                return
            yield token
            token = self.next_token([token])


def main(folder: Path) -> None:
    tokenizer, conversation = Tokenizer.from_file(str(folder / "tokenizer.json")), Conversation(folder)
    before = "<|im_start|>system\nYou are a helpful assistant."
    print("> ", end="", flush=True)
    for question in sys.stdin:
        # This is ChatML, the form that SmolLM2 and Qwen were trained on.
        prompt = f"{before}<|im_end|>\n<|im_start|>user\n{question.strip()}<|im_end|>\n<|im_start|>assistant\n"
        stream, before = DecodeStream(skip_special_tokens=True), ""
        for token in conversation.answer(tokenizer.encode(prompt).ids, tokenizer.token_to_id("<|im_end|>")):
            print(stream.step(tokenizer, token) or "", end="", flush=True)
        print("\n> ", end="", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
