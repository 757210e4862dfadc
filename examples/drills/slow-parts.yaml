# Nobody is told of these faults; counters give them away. The job endures the lossy link, and
# leaves the slow chip. The control plane is scaled down to suit steps of a millisecond.
version: 1
jobs:
  - name: train
    workload: transformer
    slice: 2x2x2
    layers: 1
    d-model: 64
    seq: 32
    steps: 300
    checkpoint-every: 20
    assume: {preflight: 500us, job-start: 1ms, mirror-move: 100us, storage-latency: 50us, storage-bandwidth: 10GB/s}
timeline:
  - fail: lossy-link:0,0,0:+x:1e-3@step=10
  - fail: slow-chip:1,1,1:0.1@step=101
expect:
  - same digest
  - recovered by reconfigure
  - goodput over 90%
