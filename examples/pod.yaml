# podemu serve --pod examples/pod.yaml
version: 1
cubes: 4
faults:
  # Nobody knows of these until a preflight or a discovery finds them.
  - pod/slow-chip:0:1,2,3:0.5
  - pod/miswire:x5:2:128
