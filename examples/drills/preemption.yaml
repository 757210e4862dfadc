# An urgent job takes the only cube. The other saves its state, queues, and then goes on.
version: 1
pod: {cubes: 1}
jobs:
  - {name: batch, workload: transformer, slice: 2x4x4, processes: 4, layers: 1, d-model: 64, seq: 16, steps: 10}
  - {name: urgent, workload: all-reduce, slice: 4x4x4, processes: 2, priority: 9, steps: 5}
timeline:
  - submit: urgent
    at: {batch: step=4}
expect:
  - same digest
  - at most 0 steps lost
  - batch: went through preempt
