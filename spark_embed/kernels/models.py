"""A model says how hidden vectors are made from a window, and takes their gradients back."""

import numpy as np

from spark_embed.kernels.jit import kernel
from spark_embed.kernels.tile import MAX_HIDDEN, Targets, address, step
from spark_embed.kernels.windows import Windows


@kernel
def skipgram(
    windows: Windows,
    targets: Targets,
    inputs: np.ndarray,
    outputs: np.ndarray,
    rate: float,
    scratch: np.ndarray,
) -> tuple[float, int]:
    """Each context word's row is a hidden vector. Returns the loss and the predictions made."""
    words, hidden = windows.words, np.empty(MAX_HIDDEN, np.int64)
    loss, predictions = 0.0, 0
    for i in range(len(windows.centres)):
        centre, low, high = windows.centres[i], windows.low[i], windows.high[i]
        upcoming = address(inputs, words[min(centre + 8, len(words) - 1)])
        for start in range(low, high - 1, MAX_HIDDEN):
            count = min(MAX_HIDDEN, high - 1 - start)
            for j in range(count):
                hidden[j] = address(inputs, words[start + j + (start + j >= centre)])
            loss += step(hidden, count, outputs, targets, i, rate, scratch, upcoming)
            predictions += count
    return loss, predictions
