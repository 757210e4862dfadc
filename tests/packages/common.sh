# shellcheck shell=sh
# What the trials share. Each works in a temporary folder, or in WORK, where its builds are kept.
set -eu

repo=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$repo" && realpath -m "${BUILD:-build}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
work=$(realpath -m "${WORK:-$scratch}")
mkdir -p "$work"
cd "$scratch"
builds_path=$PATH # With the mpirun that belongs to the build.

export PODEMU_HOME="$scratch/home" CMAKE_GENERATOR=Ninja
export transformer="run transformer --slice 2x2x2 --layers 1 --d-model 64 --seq 32 --steps 5
  --fault link:1,0,0:+y@step=2 --json"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

on_eight() { mpirun --oversubscribe --allow-run-as-root --bind-to none -n 8 "$@"; }

# agrees EXACT JOB COMMAND... runs a job with another podemu, and compares its report with this
# build's. Times and bytes must be equal. So must values if EXACT is true; else within rounding.
# shellcheck disable=SC2086
agrees() {
  exact=$1 job=$2
  shift 2
  PATH=$builds_path "$build/bin/podemu" $job >expected.json 2>expected.log ||
    fail "$(cat expected.log)"
  "$@" $job >found.json
  jq -ne --argjson exact "$exact" -f "$repo/tests/packages/agrees.jq" expected.json found.json \
    >/dev/null || fail "$* disagrees with $build: $(diff expected.json found.json)"
  jq -c '{workload, processes, emulated_seconds, digest, loss}' found.json
}

# Runs another build of the regression example, alone and under mpirun.
regression_agrees() {
  "$build/bin/regression" 2>expected.log | grep -v '^  host' >expected.txt
  grep digest expected.txt
  "$1" | grep -v '^  host' | diff expected.txt -
  on_eight "$1" >found.txt
  grep '8 processes' found.txt
  grep -v '^  host' found.txt | diff expected.txt -
}

# build_users_project FOLDER CMAKE_FLAG...
build_users_project() {
  mkdir -p "$1"
  cp "$repo/tests/packages/user/CMakeLists.txt" "$repo/examples/regression.cpp" "$1"
  cmake -B "$1/build" -S "$@"
  cmake --build "$1/build" -j "$(nproc)"
  flags=$(jq -r '.[].command' "$1/build/compile_commands.json")
  case $flags in
    *" -W"* | *" -O"* | *" -f"* | *NDEBUG*) fail "podemu's flags reach the user's code: $flags" ;;
  esac
}
