#!/usr/bin/env python3
"""Derives the constants of the inline math functions. Needs mpmath.

tools/fit_coefficients.py > codegen/llvm/math/coefficients.h
"""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mpmath import mp

Real: TypeAlias = Any  # mpmath's numbers have no static type
Function: TypeAlias = Callable[[Real], Real]

mp.prec = 200
SIGNIFICAND_BITS = {"f32": 24, "f64": 53}
GRID_POINTS = 600
TURN_ROW_BITS = 16
TURN_ROWS = 62
TURN_PARTS = 4
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


@dataclass(frozen=True)
class Fit:
    """A polynomial P close to `target`. An error in P, times `weight`, is a relative error in the result."""

    target: Function
    weight: Function
    low: Real
    high: Real
    terms: int


def horner(coefficients: Sequence[Real], x: Real) -> Real:
    return mp.polyval(coefficients[::-1], x)


def alternating_peaks(errors: Sequence[Real], count: int) -> list[int]:
    """The positions of `count` large errors whose signs alternate."""
    runs = itertools.groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def rounded(value: Real, dtype: str, direction: str = "n") -> Real:
    return mp.mpf(value, prec=SIGNIFICAND_BITS[dtype], rounding=direction)


def remez(fit: Fit, dtype: str) -> tuple[list[Real], Real]:
    """The minimax coefficients, rounded to the dtype, and the worst weighted error that they leave."""
    middle, radius = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    grid = [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * GRID_POINTS)) for i in range(GRID_POINTS)]
    targets = [fit.target(x) for x in grid]
    weights = [abs(fit.weight(x)) for x in grid]

    def errors_of(coefficients: Sequence[Real]) -> list[Real]:
        return [(horner(coefficients, x) - y) * w for x, y, w in zip(grid, targets, weights, strict=True)]

    reference = [(3 * i + 2) * GRID_POINTS // (3 * fit.terms + 3) for i in range(fit.terms + 1)]
    while True:
        rows = [
            [grid[i] ** power for power in range(fit.terms)] + [(-1) ** row / weights[i]]
            for row, i in enumerate(reference)
        ]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([targets[i] for i in reference]))
        errors = errors_of(coefficients)
        if max(map(abs, errors)) <= 1.001 * abs(level):
            coefficients = [rounded(c, dtype) for c in coefficients]
            return coefficients, max(map(abs, errors_of(coefficients)))
        reference = alternating_peaks(errors, fit.terms + 1)


def after_one(function: Function, radius: Real, terms: int) -> Fit:
    """function(r) = 1 + r P(r)"""
    return Fit(lambda r: (function(r) - 1) / r, lambda r: r / function(r), -radius, radius, terms)


def after_identity(function: Function, low: Real, high: Real, terms: int) -> Fit:
    """function(r) = r + r^2 P(r)"""
    return Fit(lambda r: (function(r) - r) / r**2, lambda r: r**2 / function(r), low, high, terms)


def even(function: Function, radius: Real, terms: int) -> Fit:
    """function(r) = 1 + z P(z), where z = r^2"""
    return Fit(
        lambda z: (function(mp.sqrt(z)) - 1) / z, lambda z: z / function(mp.sqrt(z)), 0, radius**2, terms
    )


def odd(function: Function, radius: Real, terms: int) -> Fit:
    """function(r) = r + r z P(z), where z = r^2"""
    return even(lambda r: function(r) / r, radius, terms)


def atanh_tail(terms: int) -> Fit:
    """For s up to 1/5, which is (m - 1) / (m + 1) at the largest significand m."""

    def ratio(z: Real) -> Real:
        return mp.atanh(mp.sqrt(z)) / mp.sqrt(z)

    return Fit(lambda z: (ratio(z) - 1 - z / 3) / z**2, lambda z: z**2 / ratio(z), 0, mp.one / 25, terms)


def erf_near_zero(terms: int) -> Fit:
    def ratio(z: Real) -> Real:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z)

    return Fit(lambda z: ratio(z) - 1, lambda z: 1 / ratio(z), 0, mp.one, terms)


def erf_tail(dtype: str, end: int, terms: int) -> Fit:
    floor = mp.ldexp(4, -SIGNIFICAND_BITS[dtype])  # of the weight, so that erf(end) still rounds to 1
    return Fit(
        lambda d: mp.log(mp.erfc(1 + d), 2),
        lambda d: mp.ln2 * (mp.erfc(1 + d) + floor) / mp.erf(1 + d),
        0,
        mp.mpf(end - 1),
        terms,
    )


def centered(target: Function, weight: Function, span: tuple[Real, Real], center: Real, terms: int) -> Fit:
    """target(x) = P(x - center), for x in the span"""
    low, high = (mp.mpf(end) - center for end in span)
    return Fit(lambda r: target(center + r), lambda r: weight(center + r), low, high, terms)


def scaled_erfc(end: float, terms: int) -> Fit:
    def scaled(t: Real) -> Real:
        x = 2 * t / (1 - t)
        return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)

    return centered(lambda t: (scaled(t) - 1) / t, lambda t: t / scaled(t), (0, end / (end + 2)), 0.5, terms)


def erfinv_at(w: Real) -> Real:
    """erfinv x, where w = -ln(1 - x^2)"""
    return mp.erfinv(mp.sqrt(-mp.expm1(-w)))


def erfinv_middle(terms: int) -> Fit:
    def ratio(w: Real) -> Real:
        return erfinv_at(w) / mp.sqrt(-mp.expm1(-w))

    return centered(
        lambda w: (ratio(w) - mp.sqrt(mp.pi) / 2) / w, lambda w: w / ratio(w), (0, 6.25), 3.125, terms
    )


def erfinv_tail(end: float, terms: int) -> Fit:
    return centered(lambda s: erfinv_at(s * s) - s, lambda s: 1 / erfinv_at(s * s), (2.5, end), 4, terms)


def lgamma_near(terms: int) -> Fit:
    def ratio(x: Real) -> Real:
        return mp.loggamma(x) / ((x - 1) * (x - 2))

    return centered(ratio, lambda x: 1 / ratio(x), (1, 4), 2.5, terms)


def lgamma_far(terms: int) -> Fit:
    def rest(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return x * (mp.loggamma(x) - (x - 0.5) * (mp.log(x) - 1) - (mp.log(2 * mp.pi) - 1) / 2)

    return Fit(rest, lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)), 0, mp.one / 16, terms)


def digamma_near(terms: int) -> Fit:
    def ratio(x: Real) -> Real:
        return mp.digamma(x) / (x - DIGAMMA_ROOT)

    return centered(lambda x: ratio(x) - 1 / (DIGAMMA_ROOT * x), lambda x: 1 / ratio(x), (0, 3), 1.5, terms)


def digamma_far(terms: int) -> Fit:
    def rest(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.digamma(x) - mp.log(x) + 1 / (2 * x)) / z

    return Fit(rest, lambda z: z / mp.digamma(1 / mp.sqrt(z)), 0, mp.one / 9, terms)


def cos_pi(terms: int) -> Fit:
    """The weight makes the error an absolute one, since the cosine reaches zero."""
    return Fit(lambda z: (mp.cospi(mp.sqrt(z)) - 1) / z, lambda z: z, 0, mp.one / 4, terms)


def polynomials() -> list[tuple[str, str, Fit, Fit]]:
    """Each polynomial's name, its meaning, and its fits for f32 and f64."""
    half_ln2 = mp.ln2 / 2 * 1.0001
    quarter_turn = mp.pi / 4 * 1.01  # the margins allow for the rounding in a reduction

    def both(
        make: Callable[..., Fit], *arguments: Function | Real, terms: tuple[int, int]
    ) -> tuple[Fit, Fit]:
        return make(*arguments, terms[0]), make(*arguments, terms[1])

    return [
        ("kExp", "e^r = 1 + r P(r)", *both(after_one, mp.exp, half_ln2, terms=(5, 11))),
        ("kExp2", "2^r = 1 + r P(r)", *both(after_one, lambda r: 2**r, mp.mpf(0.5), terms=(5, 11))),
        (
            "kExpm1",
            "e^r - 1 = r + r^2 P(r)",
            *both(after_identity, mp.expm1, -half_ln2, half_ln2, terms=(5, 11)),
        ),
        (
            "kLog1p",
            "ln(1 + r) = r + r^2 P(r)",
            *both(after_identity, mp.log1p, mp.mpf(-0.25), 0.5, terms=(8, 20)),
        ),
        (
            "kPreciseExpm1",
            "e^r - 1 = r + r^2 P(r)",
            *both(after_identity, mp.expm1, -half_ln2, half_ln2, terms=(6, 11)),
        ),
        ("kAtanhTail", "atanh s = s + s^3 / 3 + s^5 P(s^2)", *both(atanh_tail, terms=(3, 8))),
        ("kSinh", "sinh r = r + r^3 P(r^2)", *both(odd, mp.sinh, mp.one, terms=(3, 7))),
        ("kTanh", "tanh r = r + r^3 P(r^2)", *both(odd, mp.tanh, half_ln2 / 2, terms=(3, 6))),
        ("kSin", "sin r = r + r^3 P(r^2)", *both(odd, mp.sin, quarter_turn, terms=(3, 6))),
        ("kCos", "cos r = 1 + r^2 P(r^2)", *both(even, mp.cos, quarter_turn, terms=(4, 7))),
        ("kAtan", "atan r = r + r^3 P(r^2)", *both(odd, mp.atan, mp.one, terms=(8, 20))),
        ("kErfNearZero", "erf r = r + r P(r^2)", *both(erf_near_zero, terms=(6, 12))),
        ("kErfTail", "erf(1 + r) = 1 - 2^P(r)", erf_tail("f32", 4, 6), erf_tail("f64", 6, 17)),
        (
            "kErfc",
            "(1 + 2x) e^(x^2) erfc x = 1 + t P(t - 1/2), t = x / (x + 2)",
            scaled_erfc(10.25, 9),
            scaled_erfc(27.5, 23),
        ),
        (
            "kErfinvMiddle",
            "erfinv x = x (sqrt(pi) / 2 + w P(w - 25/8)), w = -ln(1 - x^2)",
            *both(erfinv_middle, terms=(10, 23)),
        ),
        (
            "kErfinvTail",
            "erfinv x = s + P(s - 4), s = sqrt w",
            erfinv_tail(4, 7),
            erfinv_tail(6.01, 26),
        ),
        ("kLgammaNear", "lgamma x = (x - 1) (x - 2) P(x - 5/2)", *both(lgamma_near, terms=(15, 32))),
        (
            "kLgammaFar",
            "lgamma x = (x - 1/2) (ln x - 1) + (ln 2 pi - 1) / 2 + P(1 / x^2) / x",
            *both(lgamma_far, terms=(2, 8)),
        ),
        (
            "kDigammaNear",
            "digamma x = (x - root) (1 / (root x) + P(x - 3/2))",
            *both(digamma_near, terms=(14, 32)),
        ),
        ("kDigammaFar", "digamma x = ln x - 1 / (2x) + P(1 / x^2) / x^2", *both(digamma_far, terms=(3, 10))),
        (
            "kSinPi",
            "sin(pi r) / pi = r + r^3 P(r^2)",
            *both(odd, lambda r: mp.sinpi(r) / mp.pi, mp.mpf(0.5), terms=(4, 8)),
        ),
        ("kCosPi", "cos(pi r) = 1 + r^2 P(r^2)", *both(cos_pi, terms=(5, 8))),
    ]


def erf_piece(index: int, width: Real, terms: int) -> list[Real]:
    """The polynomial for erf(center + d). The first piece has no constant term, to be accurate near zero."""
    center, radius = index * width, width / 2 * 1.0001
    if index == 0:
        fit = Fit(lambda d: mp.erf(d) / d, lambda d: d / mp.erf(d), 0, radius, terms - 1)
        return [mp.zero, *remez(fit, "f32")[0]]
    fit = Fit(lambda d: mp.erf(center + d), lambda d: 1 / mp.erf(center + d), -radius, radius, terms)
    return remez(fit, "f32")[0]


def split(value: Real, parts: int, dtype: str) -> list[Real]:
    """Positive numbers of the dtype, largest first, that add up to nearly `value`."""
    result: list[Real] = []
    for _ in range(parts):
        result.append(rounded(value - sum(result), dtype, "f"))
    return result


def literal(value: Real) -> str:
    significand, exponent = float(value).hex().split("p")
    return f"{significand.rstrip('0').rstrip('.')}p{exponent}"


def braced(values: Sequence[Real]) -> str:
    text = ", ".join(map(literal, values))
    return "{\n" + textwrap.fill(text, 110, initial_indent=" " * 4, subsequent_indent=" " * 4) + "}"


def print_table(name: str, comment: str, f32: Sequence[Real], f64: Sequence[Real]) -> None:
    print(f"\n// {comment}")
    print(f"inline constexpr double {name}F32[] = {braced(f32)};")
    print(f"inline constexpr double {name}F64[] = {braced(f64)};")
    print(f"inline constexpr Coefficients {name} = {{{name}F32, {name}F64}};")


def print_erf_pieces(pieces: int, width: Real, terms: int) -> None:
    by_power = zip(*(erf_piece(index, width, terms) for index in range(pieces)), strict=True)
    name = f"kErfIn{pieces}Pieces"
    print(f"\n// In f32, erf(i * {name}Width + r) is the sum over k of {name}[k][i] r^k.")
    print(f"inline constexpr double {name}Width = {literal(width)};")
    print(f"inline constexpr double {name}[{terms}][{pieces}] = {{")
    print(textwrap.indent(",\n".join(map(braced, by_power)), " " * 4) + "};")


def print_turns() -> None:
    bits = SIGNIFICAND_BITS["f64"]

    def part(row: int, number: int) -> Real:
        with mp.workprec(TURN_ROW_BITS * TURN_ROWS + bits * (TURN_PARTS + 1)):
            above = mp.frac(mp.ldexp(1 / (2 * mp.pi), TURN_ROW_BITS * (row - 1) + bits * number))
            return mp.ldexp(mp.floor(mp.ldexp(above, bits)), -bits * (number + 1))

    parts = [[part(row, number) for row in range(TURN_ROWS)] for number in range(TURN_PARTS)]
    print("\n// The fraction of a turn that is left of 2^(kTurnRowBits (i - 1)) radians is the sum over k of")
    print(f"// kTurns[k][i]. Each part has the next {bits} binary places.")
    print(f"inline constexpr int kTurnRowBits = {TURN_ROW_BITS};")
    print(f"inline constexpr double kTurns[{TURN_PARTS}][{TURN_ROWS}] = {{")
    print(textwrap.indent(",\n".join(map(braced, parts)), " " * 4) + "};")


def main() -> None:
    print("// Written by tools/fit_coefficients.py. Polynomials begin with their constant term.")
    print('#pragma once\n\n#include "codegen/llvm/math/polynomial.h"\n')
    print("// clang-format off\nnamespace plait::codegen::math {")
    for name, meaning, value, parts in (
        ("kLn2Parts", "ln 2", mp.ln2, 2),
        ("kLog10Of2Parts", "log10 2", mp.log10(2), 2),
        ("kHalfPiParts", "pi / 2", mp.pi / 2, 3),
        ("kThirdParts", "1 / 3", mp.one / 3, 2),
        ("kDigammaRootParts", "The positive root of digamma", DIGAMMA_ROOT, 2),
    ):
        print_table(
            name, f"{meaning}, as a sum of positive parts.", *(split(value, parts, d) for d in ("f32", "f64"))
        )
    for name, meaning, f32_fit, f64_fit in polynomials():
        (f32, f32_error), (f64, f64_error) = remez(f32_fit, "f32"), remez(f64_fit, "f64")
        errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for error in (f32_error, f64_error))
        print_table(name, f"{meaning}, with relative errors of {errors}.", f32, f64)
    print_erf_pieces(pieces=16, width=mp.mpf(17) / 64, terms=6)
    print_erf_pieces(pieces=4, width=mp.mpf(147) / 128, terms=10)
    print_turns()
    print("\n}  // namespace plait::codegen::math\n// clang-format on")


if __name__ == "__main__":
    main()
