"""What a session keeps between calls, and what it gives back."""

import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from small_models import model

from restride import InferenceSession, LimitExceeded

MIB = 1 << 20
SQUARE = "(float[n, 1] x) => (float[n, n] y{}) {{ t = Transpose(x) s = Sub(x, t) y = Softmax(s) {} }}"
PLANNED = model("planned " + SQUARE.format("", ""))
STAGED = model("staged " + SQUARE.format(", int64[2, m] at", "at = NonZero(x)"))
NEGATED = model("negated (float[n] x) => (float[n] y) { y = Neg(x) }")


def column(length):
    return {"x": np.ones((length, 1), np.float32)}


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / MIB


def page_faults():
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


@pytest.mark.parametrize("length", [2000, 4000])
@pytest.mark.parametrize("graph", [PLANNED, STAGED], ids=["planned", "staged"])
def test_the_memory_of_a_huge_call_goes_back_to_the_system(graph, length):
    session = InferenceSession(graph)
    session.run(None, column(10))
    before = resident_mib()
    for _ in range(2):
        session.run(None, column(length))
        assert resident_mib() > before + 8
        for _ in range(10):
            session.run(None, column(10))
        assert resident_mib() < before + 8


def test_an_idle_request_gives_its_memory_back_too():
    session = InferenceSession(PLANNED, strided_outputs=True)
    before = resident_mib()
    huge, small = session.run(None, column(4000)), session.run(None, column(10))
    del huge, small
    assert resident_mib() > before + 50
    for _ in range(10):
        session.run(None, column(10))
    assert resident_mib() < before + 8


def test_the_budget_leaves_out_the_returned_arrays():
    x = np.ones(4 * MIB, np.float32)
    assert_array_equal(InferenceSession(NEGATED, memory_budget=MIB).run(None, {"x": x})[0], -x)


def test_an_output_of_absurd_size_is_refused():
    session = InferenceSession(model("square (float[n, 1] x) => (float[n, n] y) { t = Transpose(x) y = Sub(x, t) }"))
    with pytest.raises(LimitExceeded, match="default memory budget"):
        session.run(None, column(3_000_000))
    assert_array_equal(session.run(None, column(100))[0], np.zeros((100, 100)))


def test_dropped_outputs_spare_the_next_call_its_page_faults():
    names = [f"y{index}" for index in range(64)]
    outputs = ", ".join(f"float[n] {name}" for name in names)
    session = InferenceSession(
        model(f"parts (float[m] x) => ({outputs}) {{ {', '.join(names)} = Split<num_outputs = 64>(x) }}")
    )
    feed = {"x": np.ones(2 * MIB, np.float32)}
    for _ in range(3):
        session.run(None, feed)
    before = page_faults()
    for _ in range(20):
        session.run(None, feed)
    assert page_faults() - before < feed["x"].nbytes / resource.getpagesize() / 2


def test_outputs_are_ordinary_arrays_that_outlive_the_session():
    session = InferenceSession(NEGATED)
    x = np.arange(50_000, dtype=np.float32)
    view = session.run(None, {"x": x})[0][::2]
    for _ in range(3):
        y = session.run(None, {"x": 2 * x})[0]
    del session
    assert y.base is None and y.flags.owndata and y.flags.writeable and type(y) is np.ndarray
    y.resize(200_000, refcheck=False)
    assert_array_equal(y, np.concatenate([-2 * x, np.zeros(150_000)]))
    assert_array_equal(view, -x[::2])


def test_threads_and_a_forked_child_get_arrays_of_their_own():
    session = InferenceSession(NEGATED, threads=1)
    start = threading.Barrier(4)

    def is_right(value):
        kept = [session.run(None, {"x": np.full(5000 + 300 * i, value + i, np.float32)})[0] for i in range(4)]
        return all((y == -value - i).all() for i, y in enumerate(kept))

    def work(thread):
        start.wait()
        return all(is_right(1000 * thread + call) for call in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))
    if not (child := os.fork()):
        os._exit(0 if is_right(7) else 1)
    assert is_right(9) and os.waitpid(child, 0)[1] == 0
