# A host dies in mid-step. A pre-wired spare takes over, with the state of the other replica.
version: 1
jobs:
  - name: train
    workload: transformer
    slice: 2x2x2
    mesh: {data: 2, fsdp: 4}
    steps: 10
    recovery: standby
timeline:
  - fail: host:1@t=3ms
expect:
  - same digest
  - recovered by standby
  - at most 1 step lost
