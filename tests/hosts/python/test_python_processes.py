"""Threads, forks and signals. What could hang runs in a process of its own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_models import AFFINE, affine

import restride

PRELUDE = """
import ctypes, os, signal, threading, time
import numpy as np
import restride
from small_models import *
"""


@pytest.mark.parametrize("options", [{}, {"strided_outputs": True}, {"streams": 2}], ids=str)
def test_many_threads_run_one_session(options):
    session = restride.InferenceSession(AFFINE, **options)

    def is_right(seed):
        x = np.random.default_rng(seed).integers(9, size=(1 + seed % 37 * 40, 3)).astype(np.float32)
        return np.array_equal(session.run(None, {"x": x})[0], affine(x))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(600)))


def test_another_thread_goes_on_during_a_run_and_can_terminate_it(python):
    printed = python(f"""{PRELUDE}
session, options = restride.InferenceSession(COUNTER), restride.RunOptions()
threading.Timer(0.1, setattr, (options, "terminate", True)).start()
for feed in FOR_EVER, dict(trips=1):
    try:
        session.run(None, feed, options)
    except restride.Cancelled:
        print("cancelled")
options.terminate = False
print(*session.run(None, dict(trips=5), options))
""")
    assert printed.split() == ["cancelled", "cancelled", "10"]


@pytest.mark.parametrize("call", ["run(None, FOR_EVER)", "explain(FOR_EVER)"])
def test_ctrl_c_ends_a_run_only_if_its_handler_raises(python, call):
    printed = python(f"""{PRELUDE}
session, handled = restride.InferenceSession(COUNTER), threading.Event()

def let_one_pass(*_):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("handled")
    handled.set()

def press_twice():
    for _ in range(2):
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)
        handled.wait()

signal.signal(signal.SIGINT, let_one_pass)
threading.Thread(target=press_twice).start()
try:
    session.{call}
except KeyboardInterrupt:
    print("interrupted")
print(*session.run(None, dict(trips=5)))
""")
    assert printed.split() == ["handled", "interrupted", "10"]


def test_a_session_works_after_a_fork_while_another_thread_plans(python):
    printed = python(f"""{PRELUDE}
session, done = restride.InferenceSession(AFFINE, threads=2), threading.Event()

def is_right(rows):
    x = np.ones((rows, 3), np.float32)
    return np.array_equal(session.run(None, dict(x=x))[0], affine(x))

def keep_planning():
    while not done.is_set():
        assert all(map(is_right, range(1, 200)))

assert is_right(200_000)
threading.Thread(target=keep_planning).start()
for _ in range(12):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(0 if is_right(200_001) else 1)
    print(os.waitpid(child, 0)[1])
done.set()
""")
    assert printed.split() == ["0"] * 12


def test_the_environment_is_left_as_it_was(python, monkeypatch):
    monkeypatch.delenv("HWLOC_PLUGINS_PATH", raising=False)
    program = f"""{PRELUDE}
restride.InferenceSession(AFFINE)
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(getenv(b"HWLOC_PLUGINS_PATH"), "/hwloc/hwloc_" in open("/proc/self/maps").read())
"""
    assert python(program) == "None False\n"
    assert python(program, HWLOC_PLUGINS_PATH="/mine") == "b'/mine' False\n"
