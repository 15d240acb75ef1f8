"""Machine profiles, as the command and the benchmark's scripts make and use them."""

import subprocess
import sys

import numpy as np
import pytest
from sample_models import DEMO, ROOT

from estimates import misses
from item_times import Step, Task
from many_cores import simulate


@pytest.fixture(scope="module")
def calibrated(cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("machine") / "machine.txt"
    cli("calibrate", "-o", path)
    return path


def entries_of(path):
    lines = [line.split() for line in path.read_text().splitlines() if not line.startswith("#")]
    return {key: float(value) for key, value in lines}


def test_a_measured_profile_is_plausible(calibrated):
    prices = entries_of(calibrated)
    assert prices["restride-machine"] == 1
    # No core starts more than four in a cycle, or runs at more than 6 GHz.
    assert 0.04 < prices["multiply_add_ns"] < prices["call_ns"]


def test_prices_scale_the_estimates_and_reports_name_the_profile(calibrated, plan, tmp_path):
    slower = tmp_path / "slower.txt"
    prices = entries_of(calibrated)
    slower.write_text("".join(f"{key} {value * (2 if key.endswith('_ns') else 1)}\n" for key, value in prices.items()))
    fast, slow = (plan(DEMO, "--machine", path) for path in (calibrated, slower))
    assert (fast["machine"], slow["machine"]) == (str(calibrated), str(slower))
    assert slow["summary"]["cost_us"] == pytest.approx(2 * fast["summary"]["cost_us"], rel=0.01)


@pytest.mark.parametrize("name", ["zen", "intel-server", "intel-laptop", "arm"])
def test_a_built_in_profile_is_chosen_by_name(cli, name):
    assert f"priced as {name}," in cli("dump", DEMO, "--machine", name).stdout


def test_what_is_no_profile_is_refused(cli, tmp_path):
    assert f"{DEMO}: " in cli("dump", DEMO, "--machine", DEMO, status=2).stderr
    assert "absent.txt" in cli("run", DEMO, "--machine", tmp_path / "absent.txt", status=2).stderr
    assert "-o machine.txt" in cli("calibrate", "machine.txt", status=2).stderr
    assert "cannot write" in cli("calibrate", "-o", tmp_path / "absent" / "machine.txt", status=2).stderr


def step_of(items, estimate=1.0, joins_previous=False):
    return Step("step", "kernel", estimate, [Task(joins_previous, np.array(items, float))])


def test_the_simulation_waits_for_the_last_item_of_each_region():
    assert simulate([step_of([1] * 5), step_of([7])], cores=4, barrier=0.5) == [2.5, 7]
    assert simulate([step_of([1] * 2), step_of([1] * 2, joins_previous=True)], cores=4, barrier=0) == [0.5, 0.5]


def test_estimates_are_judged_by_the_models_own_factor_and_small_steps_are_not():
    overall, factors = misses([step_of([60], 45), step_of([39], 4.99), step_of([1], 0.01)])
    assert overall == pytest.approx(2)
    assert [factor for factor, _ in factors] == pytest.approx([3.908, 0.667], abs=1e-3)


@pytest.mark.parametrize(("script", "words"), [("estimates.py", "The worst step"), ("many_cores.py", "64 cores: ")])
@pytest.mark.unix
def test_the_scripts_time_a_model(build, script, words):
    command = [sys.executable, ROOT / "tools" / "bench" / script, DEMO, "--build", build, "--rounds", "1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert words in done.stdout, done.stderr
