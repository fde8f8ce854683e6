"""Photos in which the fake method finds the red square, and misses the green disc."""

import cv2
import numpy as np

from tests.runs.fakes import save

HEIGHT, WIDTH = 120, 160
SQUARE_AT, DISC_AT = (40, 50), (115, 60)
_Y, _X = np.indices((HEIGHT, WIDTH))
SQUARE = (abs(_X - SQUARE_AT[0]) < 22) & (abs(_Y - SQUARE_AT[1]) < 22)
DISC = np.hypot(_X - DISC_AT[0], _Y - DISC_AT[1]) < 24


def scene(seed, *, stranger=False, scale=1):
    shades = np.random.default_rng(seed).integers(50, 130, (3, 4, 1), np.uint8).repeat(3, axis=2)
    rgb = cv2.resize(shades, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    rgb[SQUARE] = (0, 0, 250) if stranger else (250, 0, 0)
    rgb[DISC] = (20, 190, 40)
    return cv2.resize(rgb, None, fx=scale, fy=scale)


def fill(folder, count, first=0):
    return [save(folder / f"{seed:02}.png", scene(seed)) for seed in range(first, first + count)]
