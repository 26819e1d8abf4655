import pytest
import sympy as sp
from mpmath import mp, mpf
from sympy import Rational, Tuple, exp, log, oo

from derive.core.nodes import (
    DensestLower,
    DensestUpper,
    Guide,
    Integral,
    Minimiser,
    Minimum,
    Mode,
    Root,
    Sum,
    WholeRoot,
)
from derive.core.symbols import bound, indicator, symbol
from derive.errors import DomainError
from derive.numeric.evaluate import evaluate
from derive.numeric.symbolic import hyperu, student_quantile

t, y = map(bound, "ty")
A = symbol("A")
HALF, LEVEL = sp.S.Half, Rational(19, 20)
POSITIVE, LINE = Tuple((y, 0, oo)), Tuple((y, -oo, oo))
GAMMA, GAMMA_BELOW = y ** (A - 1) * exp(-y), sp.lowergamma(A, y) / sp.gamma(A)
GUIDES = Tuple(Guide(t, Tuple((t, 0, oo)), GAMMA.xreplace({y: t})))


def value(expr, shape=1):
    return evaluate(expr, {A: shape}, 12)


def near(got, want, digits=12):
    return abs(got - want) <= abs(want) * 10.0**-digits


@pytest.mark.parametrize("guides", [GUIDES, Tuple()], ids=["guided", "unguided"])
@pytest.mark.parametrize("shape", [0.01, 3, 2000])
def test_a_root_at_any_scale(shape, guides):
    median = value(Root(GAMMA_BELOW - HALF, POSITIVE, guides), shape)
    assert near(mp.gammainc(shape, 0, median, regularized=True), 0.5, 10)


@pytest.mark.parametrize("width", [Rational(1, 2), Rational(1, 10**5)])
def test_an_interpolated_density_misses_no_narrow_bump(width):
    density = exp(-(t**2) / 2) * (1 + exp(-(((t - Rational(1, 3)) / width) ** 2)))
    guides = Tuple(Guide(t, Tuple((t, -oo, oo)), exp(-(t**2) / 2)))
    root = value(Root(Integral(density, (t, -oo, y)) - 2, LINE, guides))
    centre, spread = mpf(1) / 3, mpf(width)
    cuts = [-mp.inf, *sorted(x for x in (centre + k * spread for k in (-8, 0, 8)) if x < root), root]
    assert near(mp.quad(lambda x: mp.exp(-(x**2) / 2) * (1 + mp.exp(-(((x - centre) / spread) ** 2))), cuts), 2)


def test_a_root_at_a_jump_is_its_place():
    steps = (indicator(y >= A) + 2 * indicator(y >= 0) + indicator(y >= 2)) / 4
    assert value(Root(steps - Rational(1, 3), LINE, Tuple()), 0.7) == 0
    assert near(value(Root(steps - Rational(2, 3), LINE, Tuple()), 0.7), mpf("0.7"), 15)


@pytest.mark.parametrize(
    ("function", "reason"), [(sp.erf(y) + 2, "no solution"), (sp.Max(y - 1, 0) + sp.Min(y + 1, 0), "several")]
)
def test_no_single_root_is_refused(function, reason):
    with pytest.raises(DomainError, match=reason):
        value(Root(function, LINE, Tuple()))


def test_a_jump_inside_an_integral_moves_with_the_root():
    below = Integral(indicator(exp(-t) <= y) * exp(-2 * t) * 2, (t, 0, oo))
    assert near(value(Root(below - Rational(1, 4), Tuple((y, 0, 1)), Tuple())), 0.5)


def test_the_least_count_that_reaches_a_level():
    poisson = Sum(A**t * exp(-A) / sp.factorial(t), (t, 0, y))
    assert value(WholeRoot(poisson - Rational(9, 10), POSITIVE, Tuple()), 50.3) == 59
    assert value(WholeRoot(poisson - Rational(9, 10), POSITIVE, Tuple()), 0.01) == 0
    met_exactly = Sum(sp.binomial(5, t) / 32, (t, 0, y)) - HALF
    assert value(WholeRoot(met_exactly, Tuple((y, 0, 5)), Tuple())) == 2


@pytest.mark.parametrize(("shape", "mode"), [(13, 12), (1, 0), (0.5, 0), (1e6, 999_999)])
def test_a_mode_may_be_an_end_or_a_pole(shape, mode):
    assert near(value(Mode(GAMMA, POSITIVE, GUIDES), shape), mode)


@pytest.mark.parametrize("density", [sp.S.One, 1 / sp.sqrt(y * (1 - y))], ids=["level", "two poles"])
def test_no_single_mode_is_refused(density):
    with pytest.raises(DomainError, match="no single"):
        value(Mode(density, Tuple((y, 0, 1)), Tuple()))


@pytest.mark.parametrize("shape", [0.5, 1, 1.05, 13, 5000])
def test_the_densest_interval_has_its_level_and_equal_heights(shape):
    lower, upper = (
        value(end(GAMMA, POSITIVE, GAMMA_BELOW, LEVEL, GUIDES), shape) for end in (DensestLower, DensestUpper)
    )
    with mp.workdps(30):
        assert near(mp.gammainc(shape, lower, upper, regularized=True), mpf("0.95"), 10)
        assert lower == 0 if shape <= 1 else near((mpf(str(shape)) - 1) * mp.log(upper / lower), upper - lower, 10)


def test_a_densest_region_in_two_parts_is_refused():
    density, below = exp(-(y**2)) + exp(-((y - 9) ** 2)), (sp.erfc(-y) + sp.erfc(9 - y)) / 4
    guides = Tuple(*(Guide(t, Tuple((t, -oo, oo)), exp(-((t - centre) ** 2))) for centre in (0, 9)))
    with pytest.raises(DomainError, match="not one interval"):
        value(DensestLower(density, LINE, below, LEVEL, guides))


def least(objective, kind=Minimiser):
    return value(kind(objective, LINE, Tuple(), Tuple()), 1.2)


@pytest.mark.parametrize(
    ("penalty", "action"),
    [
        (indicator(y > 1), 1),
        (indicator(y > 1) / 100, 1.2),
        (2 * indicator(sp.Ne(y, 0)), 0),
        (sp.Piecewise((oo, y > HALF), (0, True)), 0.5),
        (indicator(y * exp(y) > 1), float(mp.lambertw(1))),
        ((sp.sign(y - 1) + sp.Abs(sp.sign(y - 1))) / 2, 1),
        (5 * Integral(indicator(y * t > 0) * exp(-((t - 1) ** 2)), (t, -oo, oo)), 0),
    ],
    ids=["above", "too small", "a point", "closed bound", "implicit cut", "signs", "inside an integral"],
)
def test_a_minimum_with_a_jump(penalty, action):
    assert near(least((y - A) ** 2 + penalty), action)


def test_a_minimum_that_is_only_approached_is_refused():
    for kind in (Minimiser, Minimum):
        with pytest.raises(DomainError, match="tends to 1"):
            least((y - A) ** 2 + indicator(y >= 1), kind)


def test_a_tie_has_a_least_value_but_no_place():
    assert near(least((y**2 - A) ** 2 + 1, Minimum), 1)
    with pytest.raises(DomainError, match="several actions: -1.095445115, 1.095445115"):
        least((y**2 - A) ** 2 + 1)
    assert least((y**2 - A) ** 2 + 1 + y / 10**20) < 0


def test_ripples_do_not_hide_the_lowest_valley():
    bottoms = [
        mp.findroot(lambda a: 2 * (a - mpf("1.2")) + 40 * mp.cos(40 * a), mp.pi * (4 * i - 1) / 80)
        for i in range(5, 12)
    ]
    assert near(least((y - A) ** 2 + sp.sin(40 * y)), min(bottoms, key=lambda a: (a - 1.2) ** 2 + mp.sin(40 * a)))


@pytest.mark.parametrize("width", ["1", "1e-4"])
def test_a_loss_whose_dip_lies_between_the_nodes(width):
    """Under a normal law the risk is in closed form."""
    g = Rational(width)
    loss, kernel = (y - t) ** 2 + 1 - exp(-(((y - t) / g) ** 2)), exp(-((t - 1) ** 2))
    guides = Tuple(Guide(t, Tuple((t, -oo, oo)), kernel))
    risk = value(Minimum(Integral(loss * kernel, (t, -oo, oo)), LINE, Tuple(), guides))
    assert near(risk, (sp.sqrt(sp.pi) * (Rational(3, 2) - g / sp.sqrt(1 + g**2))).evalf(20))


def test_an_objective_lost_in_rounding_is_not_said_to_keep_falling():
    kernel = t**11 * exp(-(10**9) * t)
    guides = Tuple(Guide(t, Tuple((t, 0, oo)), kernel))
    risk = Minimum(Integral(log(sp.cosh(y - t)) * kernel, (t, 0, oo)), POSITIVE, Tuple(), guides)
    assert near(evaluate(risk, {}, 6), mp.gamma(12) * 6 * mpf(10) ** -126, 6)


def test_an_action_so_extreme_that_nothing_can_be_told_there_does_not_spoil_the_search():
    """Huber's loss under a heavy tail. The slope is the mean of the clipped error."""
    delta, kernel = Rational(3, 20), t ** Rational(-5, 2) * exp(-3 / t)
    loss = sp.Piecewise(((y - t) ** 2 / 2, sp.Abs(y - t) <= delta), (delta * (sp.Abs(y - t) - delta / 2), True))
    guides = Tuple(Guide(t, Tuple((t, 0, oo)), kernel))
    a = float(evaluate(Minimiser(Integral(loss * kernel, (t, 0, oo)), POSITIVE, Tuple(), guides), {}, 8))
    assert near(mp.quad(lambda z: mp.gammainc(1.5, 3 / z, regularized=True), [a - 0.15, a + 0.15]), 0.15, 8)


def test_the_own_functions_serve_evalf():
    with mp.workdps(40):
        assert near(student_quantile(1, Rational(9, 10)).evalf(30), sp.Float(mp.tan(2 * mp.pi / 5), 40), 29)
        assert near(hyperu(2, Rational(3, 2), 3).evalf(30), sp.Float(mp.hyperu(2, 1.5, 3), 40), 29)
        assert student_quantile(3, HALF).evalf() == 0
