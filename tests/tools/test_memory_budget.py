import pytest
from sample_models import DEMO


@pytest.mark.parametrize("command", ["run", "dump", "explain"])
def test_a_model_past_the_budget_is_refused(cli, command):
    assert "memory budget of 51200 bytes" in cli(command, DEMO, "--memory-budget", "50K", status=2).stderr
    cli(command, DEMO, "--memory-budget", "0.5G")


def test_a_conversion_past_the_budget_writes_nothing(cli, tmp_path):
    assert "memory budget" in cli("convert", DEMO, "-o", tmp_path, "--memory-budget", "2K", status=2).stderr
    assert not list(tmp_path.iterdir())
    cli("convert", DEMO, "-o", tmp_path, "--memory-budget", "1T")


@pytest.mark.parametrize("size", ["0", "-1", "1X", "1MM", "M", "1e30"])
def test_a_budget_is_a_size(cli, size):
    assert "a number of bytes" in cli("run", DEMO, f"--memory-budget={size}", status=2).stderr
