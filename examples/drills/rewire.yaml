# A running job is twisted, and later loses a cube. Its neighbour notices nothing.
version: 1
jobs:
  - {name: train, workload: transformer, slice: 4x4x8, processes: 4, layers: 1, d-model: 64, seq: 8, steps: 8}
  - {name: neighbour, workload: all-reduce, slice: 4x4x4, processes: 1, bytes: 64KiB, steps: 50}
timeline:
  - {rewire: 4x4x8-twisted, job: train, at: step=3}
  - {fail: "cube:1", job: train, at: step=5}
expect:
  - same digest
  - train: [went through rewire, at most 2 steps lost]
  - neighbour: goodput over 99.9%
