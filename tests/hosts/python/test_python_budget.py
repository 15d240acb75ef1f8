import numpy as np
import pytest
from numpy.testing import assert_array_equal
from small_models import model

from restride import InferenceSession, InvalidArgument, LimitExceeded

POSITIONS = model("""
    positions (float[n, 1] x) => (int64[2, m] y) {
        t = Transpose(x)
        s = Sub(x, t)
        y = NonZero(s)
    }""")


def test_a_run_past_the_memory_budget_fails_and_the_session_stays_usable():
    session = InferenceSession(POSITIONS, memory_budget=2**22)
    with pytest.raises(LimitExceeded, match="memory budget of 4194304 bytes"):
        session.run(None, {"x": np.ones((5000, 1), np.float32)})
    assert_array_equal(session.run(None, {"x": np.float32([[1], [2]])})[0], [[0, 1], [1, 0]])


@pytest.mark.parametrize("budget", [-1, 1.5, "1G"])
def test_a_memory_budget_is_a_whole_number(budget):
    with pytest.raises(InvalidArgument, match="memory_budget"):
        InferenceSession(POSITIONS, memory_budget=budget)
