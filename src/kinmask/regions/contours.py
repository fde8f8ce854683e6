"""Contours in the manner of gPb (Arbelaez, Maire, Fowlkes and Malik): local cues, then global."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from kinmask.arrays import RGB, Array
from kinmask.files import LEARNED, ArrayFormat
from kinmask.numeric import sigmoid
from kinmask.regions.gradients import oriented_gradients
from kinmask.regions.graph import RegionGraph, draw_arcs
from kinmask.regions.hierarchy import build_hierarchy

WEIGHTS_FILE = LEARNED / "contours.npz"
WEIGHTS_FORMAT = ArrayFormat("contour model", 1)
SPECTRAL_NODES = 300
EIGENVECTORS = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class ContourWeights:
    """One hidden layer over the gradients, and the three numbers of the spectral part."""

    hidden: Array  # (units, cues)
    hidden_bias: Array  # (units, 1)
    output: Array  # (units,)
    output_bias: Array
    spectral: Array  # the affinity's scale, the distance that counts half, and the part's share


def detect_contours(rgb: RGB, weights: ContourWeights | None = None) -> Array:
    """Oriented contours (8, H, W), float32 in [0, 1], of an (H, W, 3) uint8 photo.

    Channel k holds the edges whose normal is k * 22.5 degrees from the x axis, towards y. The
    scales suit photos about 500 pixels wide; time and memory (0.5 kB a pixel) are linear.
    """
    weights = weights or shipped_weights()
    local = local_contours(rgb, weights)
    reduced = build_hierarchy(local, superpixels=SPECTRAL_NODES).graph
    return add_spectral_part(local, reduced, weights.spectral)


@cache
def shipped_weights() -> ContourWeights:
    return ContourWeights(**WEIGHTS_FORMAT.load(WEIGHTS_FILE)[0])


def local_contours(rgb: RGB, weights: ContourWeights) -> Array:
    """mPb, (8, H, W): the chance of a boundary, from the gradients around each pixel."""
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise ValueError(f"rgb must be (H, W, 3) uint8, got {rgb.shape} {rgb.dtype}")
    logits = []
    for cues in oriented_gradients(rgb):
        rows = cues.transpose(1, 0, 2)
        plane = np.empty(rgb.shape[:2], np.float32)
        for top in range(0, len(rows), 16):  # in strips that stay in the processor's cache
            units = weights.hidden @ rows[top : top + 16]
            units += weights.hidden_bias
            plane[top : top + 16] = weights.output @ np.maximum(units, 0, out=units)
        logits.append(cv2.GaussianBlur(plane, (3, 3), 0.6) + weights.output_bias)
    return sigmoid(np.stack(logits))


def add_spectral_part(local: Array, reduced: RegionGraph, numbers: Array) -> Array:
    """gPb: mix `local` with sPb, computed on a graph of its regions instead of its pixels."""
    scale, half, share = numbers.tolist()
    distances = spectral_distances(reduced, scale)
    spectral = cv2.GaussianBlur(draw_arcs(reduced, distances / (distances + half)), (3, 3), 0)
    return np.asarray(local * (1 - share + share * spectral / (local.max(axis=0) + 0.01)))


def spectral_distances(graph: RegionGraph, scale: float) -> Array:
    """(E,) how far each arc's two regions lie apart in the normalised cut's eigenvectors.

    Affinity falls as exp(-contour / scale), and an eigenvector weighs 1 / sqrt(eigenvalue).
    """
    a, b = graph.edges.T
    apart = np.linalg.norm(graph.centroids[a] - graph.centroids[b], axis=1) + 1
    laplacian = np.zeros((len(graph), len(graph)))
    laplacian[a, b] = laplacian[b, a] = (
        -graph.lengths / apart * (np.exp(-graph.strengths / scale) + 1e-4)
    )
    laplacian -= np.diag(laplacian.sum(axis=1))
    root_mass = np.sqrt(graph.areas / graph.areas.sum())[:, None]
    values, vectors = np.linalg.eigh(laplacian / root_mass / root_mass.T)
    wanted = slice(1, EIGENVECTORS + 1)
    embedding = vectors[:, wanted] / root_mass / np.sqrt(np.maximum(values[wanted], 1e-9))
    return np.asarray(np.linalg.norm(embedding[a] - embedding[b], axis=1))
