# A chip dies. The job moves to spare chips, and goes back to its last checkpoint.
version: 1
jobs:
  - {name: train, workload: transformer, slice: 2x2x2, steps: 12, checkpoint-every: 4}
timeline:
  - fail: chip:1,0,0@step=7
expect:
  - same digest
  - recovered by reconfigure
  - at most 3 steps lost
