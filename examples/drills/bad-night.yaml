# Faults of every kind at random steps, each repaired five steps later. Change the seed for another night.
version: 1
jobs:
  - {name: train, workload: transformer, slice: 4x4x4, processes: 4, layers: 1, d-model: 64, seq: 16, steps: 30, checkpoint-every: 3}
timeline:
  - random: {seed: 7, faults: 10, heal-after: 5}
expect:
  - same digest
  - at most 20 steps lost
