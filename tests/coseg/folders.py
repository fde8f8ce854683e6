"""Photos for folders, made by pasting objects of scikit-image's photos on its textures."""

from functools import cache

import cv2
import numpy as np
from skimage import data

SHAPE = (240, 360)


@cache
def cutouts():
    cup = np.zeros((400, 600), np.uint8)
    cv2.ellipse(cup, (278, 235), (200, 152), 0, 0, 360, 1, -1)
    cv2.ellipse(cup, (290, 112), (119, 96), 0, 0, 360, 1, -1)
    person = np.zeros((512, 512), np.uint8)
    cv2.ellipse(person, (222, 105), (70, 88), 0, 0, 360, 1, -1)
    body = [(150, 170), (50, 230), (15, 330), (60, 511), (340, 511), (360, 290), (290, 190)]
    cv2.fillPoly(person, [np.array(body)], 1)
    return {"cup": (data.coffee(), cup), "person": (data.astronaut(), person)}


def folder_photo(seed, *names):
    """A texture with the named objects side by side, and their masks."""
    rng = np.random.default_rng(seed)
    texture = (data.grass, data.gravel, data.brick)[seed % 3]()[: SHAPE[0], : SHAPE[1], None]
    rgb, masks = (texture * rng.uniform(0.4, 1, 3)).astype(np.uint8), {}
    for slot, name in enumerate(names[:: 1 if seed % 2 else -1]):
        photo, mask = cutouts()[name]
        scale, flip = rng.uniform(0.33, 0.42), rng.choice([-1, 1])
        x, y = 90 + 180 * (slot + seed * (len(names) == 1)) % 360, rng.uniform(5, 30)
        middle = np.flatnonzero(mask.any(axis=0)).mean()
        move = np.array([[flip * scale, 0, x - flip * scale * middle], [0, scale, y]])
        masks[name] = cv2.warpAffine(mask, move, SHAPE[::-1]) > 0
        rgb[masks[name]] = cv2.warpAffine(photo, move, SHAPE[::-1])[masks[name]]
    return rgb, masks
