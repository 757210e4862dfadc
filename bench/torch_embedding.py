"""Prints the median time of PyTorch's EmbeddingBag with a sparse optimizer, forward to step.

It takes the arguments of embedding_step, and then a number of threads.
"""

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
    steps, threads = int(sys.argv[7]), int(sys.argv[8])
    torch.set_num_threads(threads)
    batches = torch.from_numpy(np.fromfile(sys.argv[1], np.int64)).view(-1, samples * length)
    offsets = torch.arange(samples) * length
    table = torch.nn.EmbeddingBag(rows, width, mode="sum", sparse=True)
    optimizer = OPTIMIZERS[sys.argv[6]](table.parameters(), lr=0.01)
    gradient = torch.full((samples, width), 0.001)
    times = []
    for step in range(steps):
        started = time.perf_counter()
        optimizer.zero_grad()
        table(batches[step % len(batches)], offsets).backward(gradient)
        optimizer.step()
        times.append(time.perf_counter() - started)
    print(statistics.median(times))


if __name__ == "__main__":
    main()
