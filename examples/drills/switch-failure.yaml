# An optical switch dies under two jobs, and a cable in mid-collective. Both route round, and lose no step.
version: 1
jobs:
  - {name: train, workload: transformer, slice: 4x4x4, processes: 4, layers: 1, d-model: 64, seq: 16, steps: 12}
  - {name: sums, workload: all-reduce, slice: 4x4x4, processes: 2, bytes: 1MiB, steps: 12}
timeline:
  - fail: pod/ocs:x5
    at: {train: step=3, sums: step=5}
  - heal: pod/ocs:x5
    at: {train: step=9, sums: step=8}
  - fail: link:1,1,1:+z@t=100us
    job: sums
expect:
  - same digest
  - at most 0 steps lost
  - recovered by reroute
