"""A picture of a photo's ranked partners, with each feature's share in their scores."""

import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from kinmask.coseg.method import RankedPartner
from kinmask.coseg.parts import Description
from kinmask.masks.drawing import overlay

MOST_PARTNERS = 8
_LONGEST_NAME = 26
_HELPS, _HURTS = "#2a7ab9", "#d9662b"


def partner_figure(
    query: Description,
    partners: Sequence[tuple[str, Description, RankedPartner]],
    name: str = "query",
) -> Image.Image:
    """The query and its first eight partners, each as (name, description, rank), best first.

    Each photo shows its single-image mask. The bars under a partner add up to its score.
    """
    partners = partners[:MOST_PARTNERS]
    features = list(partners[0][2].shares) if partners else []
    heights = [2.4, 0.2 * len(features) + 0.5] if partners else [2.4]
    figure = Figure(figsize=(2.3 * (1 + len(partners)), sum(heights) + 0.3), dpi=100)
    grid = figure.add_gridspec(len(heights), 1 + len(partners), height_ratios=heights)
    grid.update(left=0.02, right=0.98, top=1 - 0.5 / sum(heights), bottom=0.08, hspace=0.08)
    _show(figure.add_subplot(grid[0, 0]), query, f"{_short(name)}\nthe photo to segment")
    reach = 1.1 * max([1e-6, *(abs(v) for *_, rank in partners for v in rank.shares.values())])
    for place, (partner_name, description, rank) in enumerate(partners, start=1):
        title = f"{_short(partner_name)}\n{place}. score {rank.score:+.2f}"
        _show(figure.add_subplot(grid[0, place]), description, title)
        bars = figure.add_subplot(grid[1, place])
        shares = [rank.shares[feature] for feature in features]
        bars.barh(range(len(shares)), shares, color=[_HELPS if s > 0 else _HURTS for s in shares])
        bars.axvline(0, color="grey", linewidth=0.6)
        bars.set(xlim=(-reach, reach), ylim=(len(shares) - 0.5, -0.5), yticks=[])
        if place == 1:
            bars.set_yticks(range(len(shares)), features, parse_math=False)
        bars.tick_params(labelsize=8)
        bars.spines[["top", "right", "left"]].set_visible(False)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas.draw()  # type: ignore[no-untyped-call]
    pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    return Image.fromarray(pixels).convert("RGB")


def _show(axes: Axes, photo: Description, title: str) -> None:
    axes.imshow(overlay(photo.rgb, [photo.mask]))
    axes.set_title(title, fontsize=9, parse_math=False)
    axes.set_anchor("N")
    axes.set_axis_off()


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]
