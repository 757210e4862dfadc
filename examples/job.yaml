# podctl submit examples/job.yaml, or podemu run examples/job.yaml
version: 1
name: train
workload: transformer
slice: 4x4x8
processes: 8
d-model: 64
seq: 16
steps: forever
pace: 1s
checkpoint-every: 10
