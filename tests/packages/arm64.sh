#!/bin/sh
# Cross-builds against Debian's arm64 libraries, and runs jobs and tests under qemu-user. It
# needs GCC 16 as aarch64-linux-gnu-g++.
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

"$repo/scripts/install-packages" qemu-user-static mmdebstrap

sysroot="$work/arm64-sysroot"
if ! [ -d "$sysroot" ]; then
  libraries=$(grep -h '^[^ ]*-dev$' "$repo/cmake/libraries.debian" "$repo/cmake/headers.debian")
  mmdebstrap --variant=extract --architectures=arm64 --include="$libraries doctest-dev" \
    bookworm "$sysroot"
fi
# Absolute links would lead out of the sysroot.
find "$sysroot/usr/lib" -lname '/*' -exec sh -c 'ln -sfnr "$1$(readlink "$2")" "$2"' sh "$sysroot" {} \;

cmake -S "$repo" -B "$work/arm64-build" --toolchain "$repo/cmake/arm64.cmake" \
  -DCMAKE_SYSROOT="$sysroot" -DPODEMU_TESTS=ON -DPODEMU_WARNINGS_AS_ERRORS=ON
cmake --build "$work/arm64-build" -j "$(nproc)" --target podemu podctl core_tests

export QEMU_LD_PREFIX="$sysroot"
podemu="$work/arm64-build/bin/podemu"
agrees false "$transformer" on_eight qemu-aarch64-static "$podemu"
agrees true "run all-reduce --processes 1 --slice 4x4x4 --bytes 64KiB --fault ocs:x5@t=5us --json" \
  qemu-aarch64-static "$podemu"
# Its time depends on the order of its ops, which compilers would choose differently if they could.
agrees true "predict transformer --slice 8x8x8 --d-model 4096 --layers 16 --mesh fsdp=128,tensor=4
  --json" qemu-aarch64-static "$podemu"
qemu-aarch64-static "$work/arm64-build/bin/core_tests" --test-suite=numerics
qemu-aarch64-static "$work/arm64-build/bin/core_tests" --source-file="*routing_test.cpp"
