name: podemu

x-podemu: &podemu
  image: ${PODEMU_IMAGE:-podemu:local}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  controller:
    <<: *podemu
    pull_policy: never
    command: [start-controller]
    hostname: controller
    volumes: ["state:/state", "keys:/keys:ro"]
    ports: ["127.0.0.1:${PODEMU_PORT:-7700}:7700"]
    depends_on:
      chips: {condition: service_healthy}
    # For its jobs to save a checkpoint.
    stop_grace_period: 40s

  chips:
    <<: *podemu
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${PODEMU_BASE:-debian:12-slim}
    pull_policy: never
    command: [start-chip-host]
    volumes: ["keys:/keys"]
    shm_size: 1gb
    deploy:
      replicas: ${PODEMU_HOSTS:-3}
    healthcheck:
      test: [CMD, test, -s, /tmp/sshd.pid]
      interval: 2s
      retries: 15

volumes:
  state:
  keys:
