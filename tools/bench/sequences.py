"""A workload that is a sequence of calls, of which each may take outputs of the one before."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from engines import Array, Engine, aligned_copy

Call = dict[str, Array]


@dataclass
class Script:
    calls: list[Call]
    # Input names and output indices. Only the first call has these inputs.
    feedback: dict[str, int] = field(default_factory=dict)

    def fed_back(self, outputs: list[Array]) -> Call:
        return {name: outputs[index] for name, index in self.feedback.items()} if outputs else {}

    def play(self, infer: Callable[[Call], list[Array]]) -> Iterator[list[Array]]:
        outputs: list[Array] = []
        for call in self.calls:
            outputs = infer(call | self.fed_back(outputs))
            yield outputs


def save_calls(calls: list[Call], path: Path) -> None:
    partial = path.with_suffix(".part")
    with partial.open("wb") as file:
        arrays = {f"{index}:{name}": array for index, call in enumerate(calls) for name, array in call.items()}
        np.savez(file, allow_pickle=False, **arrays)
    partial.replace(path)


def load_calls(path: Path) -> list[Call]:
    calls: dict[str, Call] = {}
    with np.load(path) as arrays:
        for key, array in arrays.items():
            index, name = key.split(":", 1)
            calls.setdefault(index, {})[name] = np.asarray(array, order="C")
    return list(calls.values())


class BoundScript:
    """Every call's buffers are chosen beforehand, so that no engine's time holds copies or allocations by Python.

    Outputs alternate between two buffers, so that a call can read the outputs of the one before where they lie.
    """

    def __init__(self, engine: Engine, script: Script) -> None:
        forms = [[(each.shape, each.dtype, each.nbytes) for each in outputs] for outputs in script.play(engine.infer)]
        sizes = [max(size for _, _, size in column) for column in zip(*forms, strict=True)]
        pools = [[aligned_copy(np.zeros(size, np.uint8)) for size in sizes] for _ in range(2)]
        self.steps: list[tuple[Callable[[], float], Call, list[Array]]] = []
        outputs: list[Array] = []
        for index, call in enumerate(script.calls):
            inputs = {name: aligned_copy(array) for name, array in call.items()} | script.fed_back(outputs)
            places = zip(pools[index % 2], forms[index], strict=True)
            outputs = [pool[:size].view(dtype).reshape(shape) for pool, (shape, dtype, size) in places]
            self.steps.append((engine.bind_call(inputs, outputs), inputs, outputs))

    def run(self) -> float:
        """Gives the seconds that the calls took."""
        return sum(step() for step, _, _ in self.steps)

    def outputs(self) -> list[list[Array]]:
        """Of every call of one more run."""
        results = []
        for step, _, outputs in self.steps:
            step()
            results.append([output.copy() for output in outputs])
        return results
