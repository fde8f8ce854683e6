"""Turn an exact bank into one that can ship: mean shapes in place of anyone's masks."""

from dataclasses import replace

import cv2
import numpy as np

from kinmask.proposals.bank import Bank
from kinmask.proposals.silhouettes import Silhouettes

SIDE = 64
CLUSTER = 3


def with_prototypes(bank: Bank, *, most_regions: int) -> Bank:
    """Cluster the shapes in threes or more, and point each exemplar to its cluster's mean.

    Shapes are compared stretched to a square, since each region keeps its exemplar's own box.
    Regions are thinned at random to `most_regions`; each takes about 37 bytes of the file.
    """
    masks = (bank.shapes.mask(each).astype(np.float32) for each in bank.shape_of)
    shapes = np.stack([cv2.resize(m, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for m in masks])
    flat = shapes.reshape(len(shapes), -1)
    shared, areas = flat @ flat.T, (flat**2).sum(axis=1)
    ious = shared / (areas[:, None] + areas - shared)
    cluster = np.full(len(shapes), -1, np.int32)
    count = 0
    while len(free := np.flatnonzero(cluster < 0)) >= CLUSTER:
        among = ious[np.ix_(free, free)]
        nearest = np.argpartition(-among, CLUSTER - 1, axis=1)[:, :CLUSTER]
        tightness = np.take_along_axis(among, nearest, axis=1).min(axis=1)
        for members in free[nearest[np.argsort(-tightness)[: 1 + len(free) // 10]]]:
            if (cluster[members] < 0).all():
                cluster[members], count = count, count + 1
    for left_over in free:
        cluster[left_over] = cluster[np.where(cluster >= 0, ious[left_over], -1).argmax()]
    means = (cv2.blur(shapes[cluster == each].mean(axis=0), (3, 3)) for each in range(count))
    prototypes = Silhouettes.of(mean >= 0.5 * mean.max() for mean in means)
    kept = np.sort(np.random.default_rng(0).permutation(bank.region_count)[:most_regions])
    return replace(bank.with_regions(kept), shapes=prototypes, shape_of=cluster)
