"""The measured time of every work item of a model, for the scripts that judge its plan."""

import argparse
import ctypes
from collections.abc import Iterable, Iterator
from ctypes import POINTER, c_bool, c_char_p, c_double, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from restride_api import Choices, Model, open_library
from workloads import ALL_NAMES, make, random_inputs, read_graph


class ItemTimes(ctypes.Structure):
    _fields_ = (
        ("step", c_char_p),
        ("kernel", c_char_p),
        ("estimate", c_double),
        ("task", c_size_t),
        ("joins_previous", c_bool),
        ("items", c_size_t),
        ("seconds", POINTER(c_double)),
    )


@dataclass
class Task:
    joins_previous: bool
    seconds: NDArray[np.float64]


@dataclass
class Step:
    name: str
    kernel: str
    estimate: float
    tasks: list[Task]

    @property
    def seconds(self) -> float:
        return sum(float(task.seconds.sum()) for task in self.tasks)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help="of the benchmark's models, or ONNX files")
    parser.add_argument("--models", type=Path, default=Path("build/models"), metavar="DIR")
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="DIR")
    parser.add_argument("--machine", default="auto", help="a built-in machine profile, or a file")
    parser.add_argument("--rounds", type=int, default=7, metavar="N", help="each item counts with its least time")
    parser.add_argument("--worst", type=int, default=3, metavar="N", help="how many steps to list for each model")
    return parser


def chosen_models(options: argparse.Namespace, default: list[str]) -> Iterator[Path]:
    for name in options.names or default:
        yield make(options.models, name) if name in ALL_NAMES else Path(name)


def time_once(model: Model) -> list[Step]:
    steps: list[Step] = []

    def observe(_: Any, pointer: Any) -> None:
        times = pointer[0]
        if times.task == 0:
            steps.append(Step(times.step.decode(errors="replace"), times.kernel.decode(), times.estimate, []))
        steps[-1].tasks.append(Task(times.joins_previous, np.array(times.seconds[: times.items])))

    observer = ctypes.CFUNCTYPE(None, c_void_p, POINTER(ItemTimes))(observe)
    model.library.restride_request_time_items(model.request, observer, None)
    model.run()
    model.library.restride_request_time_items(model.request, None, None)
    return steps


def time_items(path: Path, threads: Iterable[int], options: argparse.Namespace) -> list[list[Step]]:
    """The steps as they are cut for each number of threads. The cuts take turns, so that drift touches all alike."""
    library, inputs = open_library(options.build), random_inputs(read_graph(path))
    models = [Model(library, path, count, Choices(machine=options.machine)) for count in threads]
    for model in models:
        model.set_inputs(inputs)
    cuts = [time_once(model) for model in models]
    for _ in range(options.rounds):
        for steps, model in zip(cuts, models, strict=True):
            time_once(model)  # brings this model's weights back into the caches
            for step, again in zip(steps, time_once(model), strict=True):
                for task, repeat in zip(step.tasks, again.tasks, strict=True):
                    task.seconds = np.minimum(task.seconds, repeat.seconds)
    return cuts
