"""The two kinds of chart on the HTML page. They are written here so that it needs no extra."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from html import escape

import numpy as np

from pycaffe_lite.log_tools import charts
from pycaffe_lite.log_tools.charts import COLOURS, Grid
from pycaffe_lite.log_tools.runs import Numbers, Series

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 210, 52, 16, 8, 22
_MAP_WIDTH, _MAP_LEFT, _ROW = 1100, 190, 15
_RAMP = np.array([(247, 251, 255), (158, 202, 225), (49, 130, 189), (8, 29, 88)])
_BROKEN = "#d62728"
_MOST_TOOLTIPS = 4000


def curves(found: Sequence[Series | None], mark: int | None) -> str:
    """One series of each run, overlaid, with a dashed line at the iteration `mark`."""
    present = [series for series in found if series]
    is_log = charts.wants_log_scale(present)
    with np.errstate(all="ignore"):
        drawn = {
            COLOURS[i]: charts.thinned(Series(s.iterations, np.log10(s.values)) if is_log else s)
            for i, s in enumerate(found)
            if s
        }
    xs, ys = (np.concatenate(each) for each in zip(*drawn.values(), strict=True))
    ys = ys[np.isfinite(ys)]
    x, x_ticks = _axis(xs.min(), xs.max(), _LEFT, _WIDTH - _RIGHT, whole=True)
    low, high = (ys.min(), ys.max()) if len(ys) else (0, 1)
    y, y_ticks = _axis(low, high, _HEIGHT - _BOTTOM - 4, _TOP, whole=is_log)
    parts = [_text(x(tick), _HEIGHT - 6, f"{tick:.0f}", "middle") for tick in x_ticks]
    for tick in y_ticks:
        parts.append(f'<path class="grid" d="M{_LEFT} {y(tick):.1f}H{_WIDTH - _RIGHT}"/>')
        parts.append(_text(_LEFT - 5, y(tick) + 4, f"{10**tick if is_log else tick:.6g}", "end"))
    for colour, series in drawn.items():
        iterations, values = series.where(np.isfinite(series.values))
        points = [f"{x(i):.1f} {y(v):.1f}" for i, v in zip(iterations, values, strict=True)]
        parts.append(f'<path class="curve" stroke="{colour}" d="M{"L".join(points) or "0 0"}"/>')
        if 0 < len(points) <= 20:
            parts.append(f'<path class="dots" stroke="{colour}" d="M{"h0M".join(points)}h0"/>')
    if mark is not None and xs.min() <= mark <= xs.max():
        parts.append(f'<path class="mark" d="M{x(mark):.1f} {_TOP}V{_HEIGHT - _BOTTOM}"/>')
    return _picture(_WIDTH, _HEIGHT, parts)


def heat_map(grid: Grid, low: float, high: float) -> str:
    """On a logarithmic scale from `low` to `high`, with its key below."""
    names, edges, values = grid
    x, ticks = _axis(edges[0], edges[-1], _MAP_LEFT, _MAP_WIDTH - _RIGHT, whole=True)
    shades = np.log(values.clip(low, high) / low) / math.log(high / low)
    width, bottom = x(edges[1]) - x(edges[0]), _ROW * len(names)
    parts = [_text(x(tick), bottom + 14, f"{tick:.0f}", "middle") for tick in ticks]
    for row, name in enumerate(names):
        parts.append(_text(_MAP_LEFT - 6, _ROW * row + 11, name[-30:], "end"))
        for column in np.flatnonzero(~np.isnan(values[row])):
            value, middle = values[row, column], edges[column : column + 2].mean()
            colour = _BROKEN if np.isinf(value) else _shade(shades[row, column])
            tip = f"{name}, iteration {middle:.0f}: {value:.3g}" * (values.size <= _MOST_TOOLTIPS)
            parts.append(_cell(x(edges[column]), _ROW * row, width, colour, tip))
    key = bottom + 24
    parts += [_cell(_MAP_LEFT + 8 * i, key, 8, _shade(i / 23), "") for i in range(24)]
    parts += [
        _text(_MAP_LEFT - 6, key + 11, f"{low:.2g}", "end"),
        _text(_MAP_LEFT + 198, key + 11, f"{high:.2g}", "start"),
        _cell(_MAP_LEFT + 270, key, 14, _BROKEN, ""),
        _text(_MAP_LEFT + 290, key + 11, "nan or inf", "start"),
    ]
    return _picture(_MAP_WIDTH, key + _ROW + 2, parts)


def _axis(
    low: float, high: float, start: float, end: float, whole: bool
) -> tuple[Callable[[float], float], Numbers]:
    """From a value to its place, and round values for the ticks."""
    low, high = float(low), float(high)
    if high - low <= 1e-7 * abs(high):
        room = max(1, 1e-7 * abs(high)) if whole else abs(high) / 10 or 1
        low, high = low - room, high + room
    power = 10 ** math.floor(math.log10((high - low) / 6))
    step = max(next(n * power for n in (1, 2, 5, 10, 20) if n * power >= (high - low) / 6), whole)
    ticks = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=float)
    return lambda value: start + (end - start) * (value - low) / (high - low), ticks


def _shade(share: float) -> str:
    stops = np.linspace(0, 1, len(_RAMP))
    return "#" + "".join(f"{round(np.interp(share, stops, part)):02x}" for part in _RAMP.T)


def _cell(x: float, y: float, width: float, colour: str, tip: str) -> str:
    box = f'x="{x:.1f}" y="{y}" width="{width + 0.3:.1f}" height="{_ROW - 1}" fill="{colour}"'
    return f"<rect {box}><title>{escape(tip)}</title></rect>" if tip else f"<rect {box}/>"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _picture(width: int, height: int, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img">{"".join(parts)}</svg>'
