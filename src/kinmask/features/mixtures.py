"""Gaussian mixture models of colour, fitted as in GrabCut: each colour joins one component.

A photo has a few thousand distinct colours at five bits a channel, so the models are fitted and
evaluated on that palette, with pixel counts as weights, rather than on every pixel.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinmask.arrays import RGB, Array, Mask
from kinmask.features.checks import as_mask, as_rgb
from kinmask.jit import inline_kernel, kernel

COMPONENTS = 5
ADDED_VARIANCE = 16.0  # grey levels squared; covers the palette's rounding and flat areas
_FIRST_PASSES = 2
_UNUSED = 1e30


@dataclass(frozen=True, eq=False)
class Palette:
    """A photo's distinct colours."""

    colours: Array  # (N, 3) float64, the mean of each occupied cell of a 32 x 32 x 32 RGB cube
    totals: Array  # (N,) pixels of each colour
    index: Array  # (H, W) row of `colours` for each pixel

    @classmethod
    def of(cls, rgb: RGB) -> Self:
        rgb = as_rgb(rgb)
        coarse = (rgb >> 3).astype(np.uint16)
        cells = (coarse[..., 0] << 10 | coarse[..., 1] << 5 | coarse[..., 2]).astype(np.intp)
        totals = np.bincount(cells.ravel())
        occupied = np.flatnonzero(totals)
        row_of_cell = np.empty(len(totals), np.intp)
        row_of_cell[occupied] = np.arange(len(occupied))
        index, totals = row_of_cell[cells], totals[occupied]
        sums = [np.bincount(index.ravel(), channel) for channel in rgb.reshape(-1, 3).T]
        return cls(np.stack(sums, axis=1) / totals[:, None], totals, index)

    def counts(self, mask: Mask) -> Array:
        """Pixels of each colour inside an (H, W) mask."""
        inside = self.index[as_mask(mask, self.index.shape)]
        return np.bincount(inside, minlength=len(self.colours))


@dataclass(frozen=True, eq=False)
class Mixture:
    """Five full-covariance Gaussians over RGB in 0 to 255."""

    # A row each: mean (3), the quadratic form's rr, gg, bb, rg, rb, gb, and the cost at the mean.
    components: Array

    @classmethod
    def fit(cls, colours: Array, counts: Array, start: Self | None = None) -> Self:
        """Fit (N, 3) colours weighted by (N,) counts, afresh or by one pass from `start`."""
        colours, counts = _as_colours(colours), np.ascontiguousarray(counts, np.float64)
        if counts.shape != colours.shape[:1] or not (counts.sum() > 0 and counts.min() >= 0):
            raise ValueError(f"counts must be {colours.shape[:1]}, at least 0 and not all 0")
        members = np.zeros(len(colours), np.intp)
        moments = np.empty((COMPONENTS, 10))
        if start is None:
            for used in range(1, COMPONENTS):
                _tally(colours, counts, members, moments)
                _split_widest(colours, members, moments, used)
            components = np.empty((COMPONENTS, 10))
            _tally(colours, counts, members, moments)
            _estimate(moments, components)
        else:
            components = start.components.copy()
        for _ in range(_FIRST_PASSES if start is None else 1):
            _assign(colours, counts, components, members)
            _tally(colours, counts, members, moments)
            _estimate(moments, components)
        return cls(components)

    def cost(self, colours: Array) -> Array:
        """Negative log density at each of (N, 3) colours (Eqn 2)."""
        costs = np.empty(len(colours))
        _negative_log_density(_as_colours(colours), self.components, costs)
        return costs


class ColourModel:
    """A foreground and a background mixture over fixed colours, refitted as a mask changes."""

    def __init__(self, colours: Array, totals: Array) -> None:
        self._colours, self._totals = colours, totals
        self._foreground: Mixture | None = None
        self._background: Mixture | None = None

    def refit(self, inside: Array) -> Array:
        """Learn from each colour's count of foreground pixels; return its cost as foreground.

        The cost is relative to background, in nats, and 0 if either side has no pixels.
        """
        outside = self._totals - inside
        if not (inside.any() and outside.any()):
            return np.zeros(len(self._colours))
        self._foreground = Mixture.fit(self._colours, inside, self._foreground)
        self._background = Mixture.fit(self._colours, outside, self._background)
        return np.asarray(
            self._foreground.cost(self._colours) - self._background.cost(self._colours)
        )


def colour_cost(rgb: RGB, mask: Mask) -> Array:
    """(H, W) cost of foreground over background in nats, by mixtures fitted to `mask` (Eqn 2)."""
    palette = Palette.of(rgb)
    costs = ColourModel(palette.colours, palette.totals).refit(palette.counts(mask))
    return np.asarray(costs[palette.index])


def _as_colours(colours: Array) -> Array:
    colours = np.ascontiguousarray(colours, np.float64)
    if colours.ndim != 2 or colours.shape[1] != 3:
        raise ValueError(f"colours must be (N, 3), got {colours.shape}")
    return colours


@inline_kernel
def _component_cost(components: Array, k: int, red: float, green: float, blue: float) -> float:
    r, g, b = red - components[k, 0], green - components[k, 1], blue - components[k, 2]
    cost: float = (
        r * (components[k, 3] * r + components[k, 6] * g + components[k, 7] * b)
        + g * (components[k, 4] * g + components[k, 8] * b)
        + b * components[k, 5] * b
        + components[k, 9]
    )
    return cost


@kernel
def _assign(colours: Array, counts: Array, components: Array, members: Array) -> None:
    for i in range(len(colours)):
        if counts[i] > 0:
            lowest, member = _UNUSED, 0
            for k in range(COMPONENTS):
                cost = _component_cost(components, k, colours[i, 0], colours[i, 1], colours[i, 2])
                if cost < lowest:
                    lowest, member = cost, k
            members[i] = member


@kernel
def _negative_log_density(colours: Array, components: Array, costs: Array) -> None:
    for i in range(len(colours)):
        red, green, blue = colours[i, 0], colours[i, 1], colours[i, 2]
        lowest = _UNUSED
        for k in range(COMPONENTS):
            cost = _component_cost(components, k, red, green, blue)
            lowest = cost if cost < lowest else lowest
        total = 0.0
        for k in range(COMPONENTS):
            excess = _component_cost(components, k, red, green, blue) - lowest
            if excess < 10:  # the rest add under 0.01% each
                total += math.exp(-excess)
        costs[i] = lowest - math.log(total)


@kernel
def _tally(colours: Array, counts: Array, members: Array, moments: Array) -> None:
    """For each component: count, the sums of r, g, b, and of rr, gg, bb, rg, rb, gb."""
    for k in range(COMPONENTS):
        for column in range(10):
            moments[k, column] = 0
    for i in range(len(colours)):
        count, k = counts[i], members[i]
        if count > 0:
            moments[k, 0] += count
            for channel in range(3):
                moments[k, 1 + channel] += count * colours[i, channel]
                moments[k, 4 + channel] += count * colours[i, channel] * colours[i, channel]
            moments[k, 7] += count * colours[i, 0] * colours[i, 1]
            moments[k, 8] += count * colours[i, 0] * colours[i, 2]
            moments[k, 9] += count * colours[i, 1] * colours[i, 2]


@kernel
def _split_widest(colours: Array, members: Array, moments: Array, used: int) -> None:
    """Cut the component with most scatter in one channel at its mean; one half becomes `used`."""
    widest, component, axis, middle = -1.0, 0, 0, 0.0
    for k in range(used):
        for channel in range(3):
            mean = moments[k, 1 + channel] / (moments[k, 0] + 1e-12)
            scatter = moments[k, 4 + channel] - mean * moments[k, 1 + channel]
            if scatter > widest:
                widest, component, axis, middle = scatter, k, channel, mean
    for i in range(len(colours)):
        if members[i] == component and colours[i, axis] > middle:
            members[i] = used


@kernel
def _estimate(moments: Array, components: Array) -> None:
    total = 0.0
    for k in range(COMPONENTS):
        total += moments[k, 0]
    for k in range(COMPONENTS):
        count = moments[k, 0] if moments[k, 0] > 0 else 1.0
        r, g, b = moments[k, 1] / count, moments[k, 2] / count, moments[k, 3] / count
        rr = moments[k, 4] / count - r * r + ADDED_VARIANCE
        gg = moments[k, 5] / count - g * g + ADDED_VARIANCE
        bb = moments[k, 6] / count - b * b + ADDED_VARIANCE
        rg = moments[k, 7] / count - r * g
        rb = moments[k, 8] / count - r * b
        gb = moments[k, 9] / count - g * b
        determinant = rr * (gg * bb - gb * gb) - rg * (rg * bb - gb * rb) + rb * (rg * gb - gg * rb)
        components[k, 0], components[k, 1], components[k, 2] = r, g, b
        components[k, 3] = (gg * bb - gb * gb) / (2 * determinant)
        components[k, 4] = (rr * bb - rb * rb) / (2 * determinant)
        components[k, 5] = (rr * gg - rg * rg) / (2 * determinant)
        components[k, 6] = (rb * gb - rg * bb) / determinant
        components[k, 7] = (rg * gb - rb * gg) / determinant
        components[k, 8] = (rg * rb - rr * gb) / determinant
        at_mean = math.log((2 * math.pi) ** 3 * determinant) / 2 - math.log(count / total)
        components[k, 9] = at_mean if moments[k, 0] > 0 else _UNUSED
