# The only spare has a slow chip, which preflight finds. So the job waits for the repair of its own cube.
version: 1
pod:
  cubes: 2
  faults:
    - pod/slow-chip:1:2,2,2:0.5
jobs:
  - {name: train, workload: transformer, slice: 4x4x4, processes: 4, layers: 1, d-model: 64, seq: 16, steps: 8, checkpoint-every: 2}
timeline:
  - fail: host:7@step=5
  - drain: pod/cube:0
    at: waiting
  - repair: pod/cube:0
    at: waiting
  - return: pod/cube:0
    at: waiting
expect:
  - same digest
  - at most 1 step lost
