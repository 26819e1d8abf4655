"""The problem files of Wang's two examples, through the command."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "gains"),
    [("wang_example1", [2 / (6 + 2 - 3), 2 / (6 + 2 - 1)]), ("wang_example2", [1 - 4 / 6.25, 1 - (4 / 6.25) ** 0.5])],
)
def test_squared_loss_is_proved_to_win(cli, name, gains):
    found = cli("compare", EXAMPLES / f"{name}.toml", "--json").json
    assert (found["basis"], found["ranking"][0]) == ("proof", "squared")
    assert [row["information_gain"] for row in found["results"]] == pytest.approx(gains)
    assert all(row["closed_form"] for row in found["results"])
