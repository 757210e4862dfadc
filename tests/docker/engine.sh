# shellcheck shell=sh disable=SC2154
# A Docker engine of the test's own, for a host that runs none. It has its own socket, data and
# mounts, and while containers run, its own network.

skip() {
  printf '\n%s\n%s\n%s\n\n' "$(printf '%070d' 0 | tr 0 '!')" "THE DOCKER TEST WAS SKIPPED: $*" \
    "$(printf '%070d' 0 | tr 0 '!')" >&2
  exit 77
}

# start_engine UNSHARE_FLAGS DOCKERD_FLAG...
# shellcheck disable=SC2086
start_engine() {
  namespaces=$1
  shift
  echo '{}' >"$scratch/daemon.json"
  unshare $namespaces sh -c '
    mount -t tmpfs tmpfs /run
    ip link show lo | grep -q UP || ip link set lo up
    exec "$@"' sh dockerd --config-file "$scratch/daemon.json" --host "$DOCKER_HOST" \
    --data-root "$scratch/data" --pidfile "$scratch/engine.pid" "$@" >"$scratch/engine.log" 2>&1 &
  engine=$!
  for _ in $(seq 300); do
    docker version >/dev/null 2>&1 && return
    kill -0 $engine 2>/dev/null || break
    sleep 0.1
  done
  skip "no engine can start here: $(tail -n 1 "$scratch/engine.log")"
}

stop_engine() {
  [ -z "${engine:-}" ] || { kill "$engine" && wait "$engine"; } || true
  engine=
}

# It may have no registry to pull from, so the base image is made from Debian's packages. For the
# build, it leaves the host's network as it is, and containers use that.
prepare_own_engine() {
  [ "$(id -u)" = 0 ] || skip "no engine answers, and only root can start one"
  unshare --mount --net true || skip "this host allows no new namespaces"
  "$repo/scripts/install-packages" debootstrap iproute2
  # Debian's client suits Debian's engine.
  PATH=/usr/sbin:/usr/bin:$PATH
  export DOCKER_HOST="unix://$scratch/docker.sock" DOCKER_CONFIG="$scratch/client"
  export PODEMU_BASE=podemu-test-base DOCKER_BUILDKIT=0
  start_engine --mount --bridge=none --iptables=false --ip-forward=false --ip-masq=false
  debootstrap --variant=minbase bookworm "$scratch/base" >"$scratch/base.log"
  # As in Debian's slim image.
  printf 'path-exclude /usr/share/%s/*\n' doc info locale man >"$scratch/base/etc/dpkg/dpkg.cfg.d/slim"
  for folder in usr/share/doc usr/share/locale var/cache/apt var/lib/apt/lists; do
    find "$scratch/base/$folder" -type f -delete
  done
  tar -C "$scratch/base" -c . | docker import - $PODEMU_BASE
}

choose_compose() {
  if [ -n "${COMPOSE:-}" ]; then
    return
  elif docker compose version >/dev/null 2>&1; then
    COMPOSE="docker compose"
  elif command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$scratch/compose" -c conda-forge docker-compose
    COMPOSE=$scratch/compose/bin/docker-compose
  else
    skip "there is no Compose 2 or later; install its plugin, or name it in COMPOSE"
  fi
}
