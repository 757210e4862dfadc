"""Prints the median time of PyTorch's EmbeddingBag with a sparse optimizer, forward to step.

It takes the arguments of embedding_step, and tries one thread and all.
"""

import itertools
import os
import statistics
import sys
import time

import numpy as np
import torch

OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
    "adam": torch.optim.SparseAdam,
}


def main() -> None:
    rows, width, samples, length = (int(word) for word in sys.argv[2:6])
    steps = int(sys.argv[7])
    batches = torch.from_numpy(np.fromfile(sys.argv[1], np.int64)).view(-1, samples * length)
    offsets = torch.arange(samples) * length
    table = torch.nn.EmbeddingBag(rows, width, mode="sum", sparse=True)
    optimizer = OPTIMIZERS[sys.argv[6]](table.parameters(), lr=0.01)
    gradient = torch.full((samples, width), 0.001)
    fed = itertools.cycle(batches)

    def step_seconds() -> float:
        started = time.perf_counter()
        optimizer.zero_grad()
        table(next(fed), offsets).backward(gradient)
        optimizer.step()
        return time.perf_counter() - started

    medians = []
    for threads in {1, len(os.sched_getaffinity(0))}:
        torch.set_num_threads(threads)
        medians.append(statistics.median(step_seconds() for _ in range(steps)))
    print(min(medians))


if __name__ == "__main__":
    main()
