"""Descriptions of a photo: colour, gradients, saliency and backbone tokens."""
