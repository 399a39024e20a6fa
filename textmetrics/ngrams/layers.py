"""Kernels that turn a token's vectors from several layers into one."""

import math

import numpy as np

from textmetrics.core.arrays import Floats
from textmetrics.core.jit import kernel

ROUTING_ROUNDS = 50
ROUTING_TOLERANCE = 1e-4


@kernel
def inverse_length(vector: Floats) -> np.float32:
    """The factor that scales ``vector`` to unit length; 0 for a zero vector."""
    total = np.float32(0)
    for k in range(len(vector)):
        total += vector[k] * vector[k]
    return np.float32(0 if total == 0 else 1 / math.sqrt(total))


@kernel
def fold_layer(layer: Floats, out: Floats, index: int, count: int, unit: bool) -> None:
    """Fold layer ``index`` of ``count`` into ``out``, so that no stack of layers is kept.

    ``out`` as wide as the layer becomes the mean. Three times as wide, it becomes the power means
    with p = 1, -inf and +inf: mean, minimum and maximum. ``unit`` scales each vector first.
    """
    width = layer.shape[1]
    share = np.float32(1 / count)
    for token in range(len(layer)):
        vector, mean = layer[token], out[token, :width]
        scale = inverse_length(vector) if unit else np.float32(1)
        if index == 0:
            mean[:] = 0
        for k in range(width):
            mean[k] += vector[k] * scale * share
        if out.shape[1] > width:
            low, high = out[token, width : 2 * width], out[token, 2 * width :]
            if index == 0:
                low[:] = np.inf
                high[:] = -np.inf
            for k in range(width):
                low[k] = min(low[k], vector[k] * scale)
                high[k] = max(high[k], vector[k] * scale)


@kernel
def route_layers(layers: Floats, out: Floats) -> None:
    """Routing by agreement over unit vectors ``layers`` [layer, token, width].

    Each token's vector moves to a convex combination of its layers that favours those near it,
    under a Gaussian kernel, and stops by its own test.
    """
    count, _, width = layers.shape
    votes, closeness = np.empty(count), np.empty(count)
    for token in range(len(out)):
        vector = out[token]
        vector[:] = 0
        for layer in range(count):
            for k in range(width):
                vector[k] += layers[layer, token, k] / np.float32(count)
        votes[:] = 0
        fit = -np.inf
        for _ in range(ROUTING_ROUNDS):
            scale = inverse_length(vector)
            for layer in range(count):
                cosine = np.float32(0)
                for k in range(width):
                    cosine += vector[k] * layers[layer, token, k]
                closeness[layer] = math.exp(cosine * scale - 1)
                votes[layer] = math.exp(votes[layer])
            votes /= votes.sum()
            pull = (votes * closeness).sum()
            vector[:] = 0
            for layer in range(count):
                share = np.float32(votes[layer] * closeness[layer] / pull)
                for k in range(width):
                    vector[k] += share * layers[layer, token, k]
            votes += closeness
            previous, fit = fit, math.log((votes * closeness).sum())
            if abs(fit - previous) < ROUTING_TOLERANCE:
                break
