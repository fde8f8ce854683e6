"""The backbone's tokens against the `transformers` implementation, and its speed by precision."""

import time

import cv2
import numpy as np
import torch
from safetensors.numpy import load_file
from transformers import AutoModel

from benchmarks.common import print_table
from kinmask.arrays import RGB, Array
from kinmask.features import backbone
from kinmask.features.vit_graph import PIXEL_MEAN, PIXEL_SPREAD, build_graph
from kinmask.photo import find_photos, load_photo
from training.data import DATA

TOKENS = 500


def reference_tokens(model: torch.nn.Module, rgb: RGB) -> Array:
    rows, columns = backbone.token_grid(*rgb.shape[:2], TOKENS)
    pixels = backbone.resample(rgb, rows * backbone.PATCH, columns * backbone.PATCH)
    batch = torch.from_numpy((pixels - PIXEL_MEAN) / PIXEL_SPREAD).permute(2, 0, 1)[None]
    with torch.inference_mode():
        return model(batch).last_hidden_state[0, 5:].numpy().reshape(rows, columns, -1)


def main() -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    photos = [load_photo(path).rgb for path in find_photos(DATA / "ecssd/train/images")[:5]]
    model = AutoModel.from_pretrained(backbone.REPOSITORY, revision=backbone.REVISION)
    weights = load_file(backbone.find_weights())
    exact = backbone.Backbone(build_graph(weights, backbone.DEPTHS, quantised=False))
    engines = {
        "`transformers`, float32": lambda rgb: reference_tokens(model, rgb),
        "ONNX Runtime, float32": lambda rgb: exact.tokens(rgb, TOKENS).last,
        "ONNX Runtime, 8-bit (used)": lambda rgb: backbone.load_backbone().tokens(rgb, TOKENS).last,
    }
    rows, reference = [], None
    for name, engine in engines.items():
        engine(photos[0])
        start = time.process_time()
        tokens = np.concatenate([engine(rgb).reshape(-1, backbone.WIDTH) for rgb in photos])
        seconds = (time.process_time() - start) / len(photos)
        tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
        reference = tokens if reference is None else reference
        rows.append([name, (tokens * reference).sum(axis=1).mean(), f"{1000 * seconds:.0f}"])
    print_table(["Engine", "Mean token cosine", "CPU ms a photo"], rows, digits=4)


if __name__ == "__main__":
    main()
