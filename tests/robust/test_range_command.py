import math
from pathlib import Path

import pytest

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "example9.toml")


@pytest.mark.parametrize(("tie", "unknown"), [("beta = c_U/alpha - s", "alpha"), ("alpha = c_U/(beta + s)", "beta")])
def test_example_9_and_its_price(cli, tie, unknown):
    (found,) = cli("range", EXAMPLE, "--where", tie, "--solve", unknown, "--target", "0.05", "--json").json["results"]
    assert found["chosen"] == pytest.approx({"alpha": 0.0463428034159, "beta": 57.9216170679}, rel=1e-11)
    assert found["risk_range"]["value"] == pytest.approx(0.05, rel=1e-13)
    assert found["price"]["data_alone"] == pytest.approx(50 / 49.97)
    assert [round(estimate["value"], 2) for estimate in found["price"]["estimates"]] == [0.46, 0.45]


@pytest.mark.parametrize("ends", ["c=c_L,c_U", "c=1,5", "c=-5,-1"])
def test_proposition_8_is_derived(cli, ends):
    values = "c_L=1,c_U=5" if "c_L" in ends else "n=50"
    (found,) = cli("range", "exponential-gamma", "linex", "--over", ends, "--set", values, "--json").json["results"]
    alpha, beta = found["sensitivity"]["alpha"], found["sensitivity"]["beta"]
    assert (alpha["direction"], beta["direction"]) == ("rises", "falls")
    assert {"at": "oo", "limit": "0"} in beta["limits"]
    assert alpha["limits"][0]["at"] == "0"
    assert alpha["limits"][0]["limit"].startswith("n*")


def test_the_text_says_which_range_is_which(cli):
    text = cli("range", EXAMPLE, "--steps").out
    for words in ("expected loss over the class, at one action", "posterior risk over the class", "never negative"):
        assert words in " ".join(text.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((EXAMPLE, "--solve", "alpha", "--target", "0.01"), "from 0.04995"),
        ((EXAMPLE, "--solve", "alpha"), "go together"),
        ((EXAMPLE, "--solve", "beta", "--target", "1", "--where", "beta=2*alpha"), "tied"),
        (("exponential-gamma", "linex"), "--over"),
    ],
)
def test_refusals(cli, words, message):
    assert message in " ".join(cli("range", *words, status=2).err.split())


def test_one_refused_cell_leaves_the_rest(cli):
    """At h = 100 the sine's argument has 10^43 digits."""
    prior, values = "Gamma(shape=2, rate=2 + sin(exp(exp(h))))", "h=1,n=5,s=4"
    words = ("range", "--likelihood", "Exponential(rate=theta)", "--prior", prior, "--loss", "linex", "--over", "c=1,2")
    (found,) = cli(*words, "--set", values, "--of", "estimator_range", "--json").json["results"]
    *_, given, _, last = found["sensitivity"]["h"]["points"]
    rate = 6 + math.sin(math.exp(math.e))
    assert given["value"] == pytest.approx(7 * math.log1p(1 / rate) - 3.5 * math.log1p(2 / rate), rel=1e-11)
    assert last["value"] is None
    assert "reliably" in last["refused"]
    assert "100 unknown" in " ".join(cli(*words, "--set", values).out.split())
