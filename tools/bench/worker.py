"""Each engine lives in a process of its own, which is stopped between its turns so that its threads cannot spin."""

import contextlib
import ctypes
import multiprocessing
import os
import re
import signal
import statistics
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from engines import ENGINES, Array, Settings, aligned_copy
from sequences import BoundScript, Script

PR_SET_PDEATHSIG = 1
MIN_RUNS = 3
WARM_UP_SHARE = 0.15
LONG_SCRIPT_SECONDS = 0.1  # cold caches and sleeping threads are lost in it, so one run is a turn


class EngineError(Exception):
    pass


@dataclass(frozen=True)
class Contender:
    label: str
    engine: str
    settings: Settings


def memory_bytes(kind: str) -> int:
    found = re.search(rf"{kind}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0


class Service:
    """What a worker does, in its own process."""

    def __init__(self, contender: Contender) -> None:
        self.engine = ENGINES[contender.engine](contender.settings)
        self.run, self.has_script = self.engine.run, False

    def version(self) -> str:
        return self.engine.version

    def flops(self) -> float | None:
        return self.engine.flops()

    def plan(self) -> str | None:
        return self.engine.plan()

    def load(self, path: Path, inputs: dict[str, Array]) -> tuple[float, int]:
        """Gives the seconds to the first result, and by how much the process grew at most."""
        self.inputs = {name: aligned_copy(array) for name, array in inputs.items()}
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        resident = memory_bytes("VmRSS")
        start = perf_counter()
        self.engine.load(path, self.inputs)
        self.engine.run()
        return perf_counter() - start, memory_bytes("VmHWM") - resident

    def bind_outputs(self) -> list[Array]:
        """Gives the outputs of a run that is set up as the timed ones are."""
        self.buffers = [aligned_copy(np.zeros_like(output)) for output in self.engine.outputs()]
        self.engine.bind_outputs(self.buffers)
        self.engine.run()
        return self.engine.outputs()

    def bind_script(self, script: Script) -> list[list[Array]]:
        """From now on a run is the whole script. Gives the outputs of all its calls."""
        bound = BoundScript(self.engine, script)
        self.run, self.has_script = bound.run, True
        return bound.outputs()

    def run_for(self, seconds: float, min_runs: int) -> list[float]:
        end, times = perf_counter() + seconds, list[float]()
        while len(times) < min_runs or perf_counter() < end:
            times.append(self.run())
        return times

    def median_seconds(self, seconds: float) -> float:
        warm_up = self.run_for(WARM_UP_SHARE * seconds, 1)
        if self.has_script and warm_up[0] > LONG_SCRIPT_SECONDS:
            return warm_up[0]
        return statistics.median(self.run_for(seconds, MIN_RUNS))


def serve(contender: Contender, connection: Connection) -> None:
    # A stopped process would otherwise outlive a benchmark that is killed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    service = None
    while True:
        method, arguments = connection.recv()
        try:
            service = service or Service(contender)
            connection.send((getattr(service, method)(*arguments), None))
        except Exception as error:
            connection.send((None, str(error).strip() or repr(error)))


class Worker:
    def __init__(self, contender: Contender) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(contender, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()

    def send_signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)

    def call(self, method: str, *arguments: Any) -> Any:
        """Calls a method of the worker's Service."""
        self.send_signal(signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            result, error = self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            raise EngineError(f"its process ended with status {self.process.exitcode}") from None
        self.send_signal(signal.SIGSTOP)
        if error:
            raise EngineError(error)
        return result
