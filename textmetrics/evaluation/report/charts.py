"""Small charts as inline SVG, so that the report needs no script and no plotting library."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.terminal import html_text
from textmetrics.evaluation.report.tables import interval, number

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
MAX_POINTS = 1500
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 340, 250, 58, 326, 10, 208


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    start: float
    stop: float

    @classmethod
    def over(cls, values: Sequence[float] | Doubles, start: float, stop: float) -> _Scale:
        known = np.asarray(values, np.float64)
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
        margin = max(0.06 * (high - low), 1e-9 * abs(high), 1e-300) if high > low else abs(low) / 10
        return cls(low - (margin or 1), high + (margin or 1), start, stop)

    def __call__(self, value: float) -> str:
        share = (value - self.low) / (self.high - self.low)
        return f"{self.start + share * (self.stop - self.start):.1f}"

    def ticks(self) -> list[tuple[float, str]]:
        """Three to six round values, with their labels."""
        rough = (self.high - self.low) / 6
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(index * step, f"{index * step:.6g}") for index in steps]


def _text(x: object, y: object, text: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{extra}>{html_text(text, width=36)}</text>'


def _figure(title: str, parts: Sequence[str], width: int = _WIDTH, height: int = _HEIGHT) -> str:
    return (
        f"<figure><figcaption><bdi>{html_text(title, width=160)}</bdi></figcaption>"
        f'<svg role="img" aria-label="{html_text(title, width=160)}" '
        f'viewBox="0 0 {width} {height}">{"".join(parts)}</svg></figure>'
    )


def _axes(
    x: _Scale, y: _Scale, x_name: str, y_name: str, x_ticks: Sequence[tuple[float, str]] = ()
) -> list[str]:
    parts = []
    for value, label in x_ticks or x.ticks():
        parts.append(f'<path class="grid" d="M{x(value)} {_TOP}V{_BOTTOM}"/>')
        parts.append(_text(x(value), _BOTTOM + 14, label))
    for value, label in y.ticks():
        parts.append(f'<path class="grid" d="M{_LEFT} {y(value)}H{_RIGHT}"/>')
        parts.append(_text(_LEFT - 5, y(value), label, "end", ' dy="4"'))
    parts.append(_text((_LEFT + _RIGHT) // 2, _HEIGHT - 8, x_name))
    parts.append(_text(-(_TOP + _BOTTOM) // 2, 12, y_name, extra=' transform="rotate(-90)"'))
    return parts


def intervals(title: str, lines: Sequence[tuple[str, int, float, float, float]]) -> str:
    """A dot with whiskers for each (name, colour index, value, low, high)."""
    bottom = 24 * len(lines) + 6
    x = _Scale.over([bound for line in lines for bound in line[2:]], 110, 330)
    parts = []
    for value, label in x.ticks():
        parts += [
            f'<path class="grid" d="M{x(value)} 0V{bottom}"/>',
            _text(x(value), bottom + 13, label),
        ]
    for row, (name, index, value, low, high) in enumerate(lines):
        y = 24 * row + 15
        parts.append(
            f'<text x="104" y="{y + 4}" text-anchor="end">{html_text(name, width=15)}</text>'
        )
        if not math.isnan(low):
            parts.append(
                f'<path d="M{x(low)} {y}H{x(high)}" stroke="{colour(index)}" stroke-width="2"/>'
            )
        if math.isnan(value):
            parts.append(_text(114, y + 4, "undefined", "start"))
        else:
            parts.append(
                f'<circle cx="{x(value)}" cy="{y}" r="4.5" fill="{colour(index)}">'
                f"<title>{html_text(name, width=160)}: "
                f"{number(value)} {interval(low, high)}</title></circle>"
            )
    return _figure(title, parts, height=bottom + 20)


def scatter(title: str, xs: Doubles, ys: Doubles, x_name: str, y_name: str, index: int) -> str:
    """All points, or a fixed sample of ``MAX_POINTS``."""
    x, y = _Scale.over(xs, _LEFT, _RIGHT), _Scale.over(ys, _BOTTOM, _TOP)
    shown = np.random.default_rng(0).permutation(len(xs))[:MAX_POINTS]
    dots = "".join(f'<circle cx="{x(xs[i])}" cy="{y(ys[i])}" r="2.2"/>' for i in shown)
    opacity = 0.25 if len(shown) > 200 else 0.6
    points = f'<g fill="{colour(index)}" fill-opacity="{opacity}">{dots}</g>'
    count = f"{len(shown)} of {len(xs)}" if len(shown) < len(xs) else len(xs)
    return _figure(f"{title} ({count} rows)", [*_axes(x, y, x_name, y_name), points])


def histogram(name: str, values: Doubles, index: int) -> str:
    x = _Scale.over(values, _LEFT, _RIGHT)
    counts, edges = np.histogram(values, 30, (x.low, x.high))
    y = _Scale(0, 1.06 * max(counts.max(), 5), _BOTTOM, _TOP)
    bars = "".join(
        f"M{x(left)} {_BOTTOM}V{y(count)}H{x(right)}V{_BOTTOM}"
        for count, left, right in zip(counts, edges, edges[1:], strict=False)
    )
    return _figure(name, [*_axes(x, y, name, "rows"), f'<path d="{bars}" fill="{colour(index)}"/>'])


def curves(title: str, xs: Sequence[float], lines: Sequence[Sequence[float]], y_name: str) -> str:
    """One line for each metric, in the metrics' order."""
    x = _Scale.over(xs, _LEFT, _RIGHT)
    y = _Scale.over([value for line in lines for value in line], _BOTTOM, _TOP)
    parts = _axes(x, y, "← mostly bad · skew · mostly good →", y_name)
    for index, line in enumerate(lines):
        points = " ".join(
            f"{x(a)},{y(b)}" for a, b in zip(xs, line, strict=True) if not math.isnan(b)
        )
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour(index)}" stroke-width="2"/>'
        )
    return _figure(title, parts)


def speeds(title: str, points: Sequence[tuple[str, int, float, float]], y_name: str) -> str:
    """A named dot for each (name, colour index, rows per second, value), on a log scale."""
    powers = [math.log10(speed) for _, _, speed, _ in points]
    decades = range(math.floor(min(powers)), math.floor(max(powers)) + 2)
    x = _Scale.over(decades, _LEFT, _RIGHT)
    y = _Scale.over([value for *_, value in points], _BOTTOM - 8, _TOP + 14)
    ticks = [(float(power), f"{10.0**power:g}") for power in decades]
    parts = _axes(x, y, "rows per second", y_name, ticks)
    for (name, index, _, value), power in zip(points, powers, strict=True):
        parts.append(f'<circle cx="{x(power)}" cy="{y(value)}" r="5" fill="{colour(index)}"/>')
        anchor, shift = ("end", -8) if power > (x.low + x.high) / 2 else ("start", 8)
        parts.append(_text(x(power), y(value), name[:20], anchor, f' dx="{shift}" dy="4"'))
    return _figure(title, parts)
