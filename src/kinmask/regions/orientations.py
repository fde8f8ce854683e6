"""The eight orientations of a contour map. Channel k holds edges whose normal is at ANGLES[k]."""

import cv2
import numpy as np

from kinmask.arrays import Array

ORIENTATIONS = 8
ANGLES = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS  # from +x (right) towards +y (down)


def checked_contours(contours: Array) -> Array:
    """A contour map, (H, W) or (8, H, W), as (1 or 8, H, W) float32."""
    stack = np.asarray(contours, np.float32)
    stack = stack[None] if stack.ndim == 2 else stack
    if stack.ndim != 3 or len(stack) not in (1, ORIENTATIONS) or not stack.size:
        raise ValueError(f"contours must be (H, W) or (8, H, W), got {np.shape(contours)}")
    if not (stack.min() >= 0 and stack.max() < np.inf):
        raise ValueError("contours must be finite and not negative")
    return stack


def orient(strength: Array) -> Array:
    """Spread an (H, W) contour map over (8, H, W) channels, by the direction of its ridges."""
    strength = np.asarray(strength, np.float32)
    smooth = cv2.GaussianBlur(strength, (0, 0), 1.0)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    cosine, sine = (cv2.GaussianBlur(part, (0, 0), 2.0) for part in (dx**2 - dy**2, 2 * dx * dy))
    length = 2 * cv2.magnitude(cosine, sine) + 1e-12
    cosine, sine = cosine / length, sine / length
    agreement = (
        cv2.addWeighted(cosine, np.cos(2 * angle), sine, np.sin(2 * angle), 0.5) for angle in ANGLES
    )
    return np.stack([strength * each**2 for each in agreement])
