"""OpenVINO in a process of its own, since some graphs crash it or keep it busy for ever."""

import functools
import multiprocessing
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing

import pytest

from engines import OPENVINO_EXACT, import_openvino

MOST_SECONDS = 30
SETTINGS = OPENVINO_EXACT | {"INFERENCE_NUM_THREADS": "1"}


@functools.cache
def core():
    return import_openvino().Core()


def outputs_or_cause(path, inputs):
    signal.alarm(MOST_SECONDS)
    try:
        model = core().compile_model(path, "CPU", SETTINGS)
        return list(model(list(inputs.values())).to_tuple())
    except (RuntimeError, ValueError) as error:
        return " ".join(str(error).split())[-200:]
    finally:
        signal.alarm(0)


class IsolatedOpenVino:
    def __init__(self):
        self.pool = None

    def run(self, path, inputs):
        """The list of outputs, or a text that says why there are none."""
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.pool.submit(outputs_or_cause, path, inputs).result()
        except BrokenExecutor:
            self.close()
            return "it crashed or hung"

    def close(self):
        if self.pool:
            self.pool.shutdown()
        self.pool = None


@pytest.fixture(scope="module")
def openvino():
    with closing(IsolatedOpenVino()) as isolated:
        yield isolated
