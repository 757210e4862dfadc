#!/bin/sh
# Builds the image, brings docker/compose.yaml up, and drills it. It uses the engine that answers, or
# else starts one. With PREBUILT=1, the image takes the package of `make deb` instead of compiling.
set -eu

repo=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
# shellcheck source=tests/docker/engine.sh
. "$repo/tests/docker/engine.sh"

export PODEMU_IMAGE=podemu:test-$$ PODEMU_PORT=0
compose() { $COMPOSE --file "$repo/docker/compose.yaml" --project-name podemu-test-$$ "$@"; }
podctl() { compose exec -T controller podctl "$@"; }
job() { podctl status --job train --json 2>/dev/null | jq -r ".jobs[0].$1"; }

clean_up() {
  status=$?
  if [ -n "${is_up:-}" ]; then
    [ $status = 0 ] || compose logs --tail 60 >&2
    compose down --volumes --timeout 1 2>/dev/null || true
    docker image rm "$PODEMU_IMAGE" >/dev/null || true
  fi
  stop_engine
  rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

eventually() {
  end=$(($(date +%s) + 120))
  until "$@"; do
    [ "$(date +%s)" -lt $end ] || fail "gave up waiting until $*"
    sleep 0.5
  done
}

has_done() { [ "$(job steps_done)" -ge "$1" ] 2>/dev/null; }
has_started() { [ "$(podctl events 2>/dev/null | grep -c 'processes joined')" -ge "$1" ]; }
steps_on() { eventually has_done $(($(job steps_done) + 2)); }
has_ended() { [ "$(job state)" = cancelled ]; }

"$repo/scripts/install-packages" jq
# Installing an engine may start it.
[ "$(id -u)" != 0 ] || docker version >/dev/null 2>&1 || [ -x /usr/sbin/dockerd ] || [ -x /usr/bin/dockerd ] ||
  "$repo/scripts/install-packages" docker.io
network=default
if ! docker version >/dev/null 2>&1; then
  prepare_own_engine
  network=host
fi
choose_compose

echo "Building the image"
echo "services: {chips: {build: {network: $network}}}" >"$scratch/network.yaml"
compose --file "$scratch/network.yaml" build --build-arg PREBUILT="${PREBUILT:-}" \
  >"$scratch/build.log" 2>&1 || fail "$(tail -n 30 "$scratch/build.log")"
if [ $network = host ]; then
  stop_engine
  start_engine "--mount --net"
fi
docker image ls --format 'The image has {{.Size}}' "$PODEMU_IMAGE"
found=0
docker run --rm --network none --user root "$PODEMU_IMAGE" \
  grep -rlI -- '^-----BEGIN.*PRIVATE KEY' /etc /keys /state /root /home /usr/local /var || found=$?
[ $found = 1 ] || fail "the image holds keys, or could not be searched"

echo "Bringing it up"
is_up=1
compose up --detach --no-build 2>"$scratch/up.log" || fail "$(cat "$scratch/up.log")"
eventually has_done 2
compose logs controller | grep -q ' loss ' || fail "the log shows no training"
# shellcheck disable=SC2046
docker inspect $(compose ps --quiet) | jq -e 'length == 4 and all(.[];
  .Config.User == "podemu" and (.HostConfig.Privileged | not)
  and all(.NetworkSettings.Ports[]?[]?; .HostIp == "127.0.0.1"))' >/dev/null ||
  fail "a container is privileged, runs as root, or publishes beyond loopback"
# shellcheck disable=SC2046
docker stats --no-stream --format '{{.Name}} uses {{.MemUsage}}' $(compose ps --quiet)

echo "Failing a switch and a chip"
podctl fail ocs:x5
podctl fail chip:1,2,3
eventually has_done 7

echo "Killing a host"
docker kill "$(compose ps --quiet chips | head -n 1)" >/dev/null
eventually has_started 2
steps_on

echo "Stopping all, and starting again with two hosts"
compose down 2>/dev/null
compose up --detach --no-build --scale chips=2 2>/dev/null
eventually has_started 3
steps_on
podctl --controller controller:7700 cancel train >/dev/null
eventually has_ended

podctl report train >"$scratch/report.json"
jq -c '{steps, digest, hosts, recoveries: [.recoveries[] | {kind, step, lost_steps}]}' "$scratch/report.json"
jq -e '[.recoveries[].kind] == ["reroute", "reconfigure", "restart"] and (.hosts | length) == 2
  and .recoveries[2].lost_steps <= 5 and .recoveries[2].step >= 7' "$scratch/report.json" >/dev/null ||
  fail "the job did not recover as it should"
clean=$(compose exec -T controller podemu run /etc/podemu/train.yaml --quiet --json --pace 0s \
  --processes 1 --steps "$(jq .steps "$scratch/report.json")" | jq .digest)
[ "$clean" = "$(jq .digest "$scratch/report.json")" ] || fail "without faults the digest is $clean"
echo "The Docker test passed"
