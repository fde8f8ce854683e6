"""The layers of the two networks that draw outlines: after a soft mask, and after a click."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTHS = (16, 32, 48, 64)  # at strides 2, 4, 8 and 16
CROP = 128  # pixels along each side of a training example


def _conv(before: int, after: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(before, after, 2 + stride, stride, 1)


class OutlineModel(nn.Module):
    """A U-Net that corrects logits. Sides are multiples of 16."""

    def __init__(self, planes: int, guides: int) -> None:
        super().__init__()
        self.stem = _conv(planes, WIDTHS[0], stride=2)
        self.guides = nn.ModuleList(nn.Conv2d(guides + 5, width, 1) for width in WIDTHS[:2])
        pairs = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(_conv(narrow, wide, stride=2) for narrow, wide in pairs)
        self.encode = nn.ModuleList(_conv(width, width) for width in (*WIDTHS, WIDTHS[-1]))
        self.up = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in pairs)
        self.decode = nn.ModuleList(_conv(width, width) for width in WIDTHS[:-1])
        self.leave = _conv(WIDTHS[0], 4)

    def forward(self, pixels: Tensor, guides: Tensor, belief: Tensor) -> Tensor:
        """What to add to the logits of the (N, planes, H, W) pixels, whose first three are RGB.

        `guides` and `belief`, the chance of the object, have half as many rows and columns.
        """
        rgb = F.avg_pool2d(pixels[:, :3], 2)
        guides = torch.cat([guides, 2 * belief - 1, *_colour_evidence(rgb, belief)], 1)
        x = (self.stem(pixels) + self.guides[0](guides)).relu()
        skips = []
        for level, down in enumerate(self.down):
            skips.append((x + self.encode[level](x)).relu())
            x = down(skips[-1])
            x = (x + self.guides[1](F.avg_pool2d(guides, 2)) if level == 0 else x).relu()
        for encode in self.encode[-2:]:
            x = (x + encode(x)).relu()
        for up, decode, skip in zip(self.up[::-1], self.decode[::-1], skips[::-1], strict=True):
            x = skip + F.interpolate(up(x), scale_factor=2)
            x = (x + decode(x)).relu()
        return 2 * F.pixel_shuffle(self.leave(x), 2)


@torch.no_grad()
def _colour_evidence(rgb: Tensor, belief: Tensor) -> list[Tensor]:
    """How far each colour is from the nearby object's and background's, at two reaches."""
    sides = torch.cat([belief, 1 - belief], 1).square().square()
    sums = F.avg_pool2d(torch.cat([rgb * sides[:, :1], rgb * sides[:, 1:], sides], 1), 4)
    evidence = []
    for reach in (1, 3):
        near = F.avg_pool2d(sums, 2 * reach + 1, 1, reach)
        gaps = []
        for side in range(2):
            mean = near[:, 3 * side : 3 * side + 3] / (near[:, 6 + side : 7 + side] + 1e-5)
            gap = rgb - F.interpolate(mean, scale_factor=4, mode="bilinear")
            gaps.append(0.4 * (gap.square().sum(1, keepdim=True) + 0.01).log())
        evidence += [gaps[1] - gaps[0], gaps[1]]
    return evidence


class OutlinerModel(nn.Module):
    """Sharpens the first of four maps of logits. The others are the head's."""

    def __init__(self) -> None:
        super().__init__()
        self.draw = OutlineModel(planes=4, guides=7)

    def drawn(self, pixels: Tensor, logits: Tensor) -> Tensor:
        chances = logits.sigmoid()
        guides = torch.cat([logits / 4, 2 * chances[:, 1:] - 1], 1)
        before = F.interpolate(logits[:, :1].clamp(-4, 4), scale_factor=2, mode="bilinear")
        return (before + self.draw(pixels, guides, chances[:, :1]))[:, 0]

    def forward(self, pixels: Tensor, logits: Tensor) -> Tensor:
        return self.drawn(pixels[None], logits[None])[0]


class ClickModel(nn.Module):
    """Judges each superpixel from its row of a table, and then draws the outline."""

    def __init__(self, planes: int, guides: int, mean: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("spread", spread + 0.05)
        self.judge = nn.Sequential(
            nn.Linear(len(mean), 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 6)
        )
        self.draw = OutlineModel(planes, guides + 6)

    def judged(self, table: Tensor) -> Tensor:
        """A row for each superpixel. The first column is half the logit of the hint's side."""
        table = (table - self.mean) / self.spread
        return self.judge(table + 0.1 * torch.randn_like(table) if self.training else table)

    def drawn(self, pixels: Tensor, guides: Tensor, superpixels: Tensor, judged: Tensor) -> Tensor:
        painted = F.embedding(superpixels.long(), judged).permute(0, 3, 1, 2)
        return self.draw(pixels, torch.cat([guides, painted], 1), guides[:, :1])

    def forward(self, pixels: Tensor, guides: Tensor, superpixels: Tensor, table: Tensor) -> Tensor:
        return self.drawn(pixels[None], guides[None], superpixels[None], self.judged(table))[0, 0]


def crop_around(
    centre: Sequence[int], halves: Sequence[int], rng: np.random.Generator
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """A square that holds a point of maps with shape `halves`: in those maps, and in the pixels."""
    side = CROP // 2
    starts = [
        int(np.clip(at - rng.integers(8, side - 8), 0, size - side))
        for at, size in zip(centre, halves, strict=True)
    ]
    return (
        (..., *(slice(start, start + side) for start in starts)),
        (..., *(slice(2 * start, 2 * start + CROP) for start in starts)),
    )


def varied(rng: np.random.Generator, pixels: Tensor, *others: Tensor) -> list[Tensor]:
    """A batch turned or mirrored, with the colours of each of its pictures changed."""
    axes, turned = [axis for axis in (-1, -2) if rng.random() < 0.5], rng.random() < 0.5
    batch = [each.flip(axes) for each in (pixels, *others)]
    batch = [each.transpose(-1, -2) if turned else each for each in batch]
    count = len(pixels)
    gain = np.exp(rng.normal(0, 0.25, (count, 1, 1, 1)) + rng.normal(0, 0.08, (count, 3, 1, 1)))
    batch[0][:, :3] = batch[0][:, rng.permutation(3)] * torch.from_numpy(gain).float()
    return [
        each.contiguous(memory_format=torch.channels_last) if each.ndim == 4 else each
        for each in batch
    ]
