#!/bin/sh
# Packs the build, checks what the packages hold and ask for, and runs the packed program.
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

cpack --config "$build/CPackConfig.cmake" -B packages
for package in packages/*.deb; do dpkg-deb --extract "$package" root; done

for file in bin/podctl share/bash-completion/completions/podemu \
  share/bash-completion/completions/podctl share/zsh/vendor-completions/_podemu \
  share/fish/vendor_completions.d/podemu.fish share/fish/vendor_completions.d/podctl.fish \
  share/doc/podemu/docs/running.md share/podemu/examples/job.yaml \
  include/podemu/runtime/job/run.h lib/cmake/podemu/podemu-config.cmake; do
  test -f "root/usr/$file" || fail "no package holds /usr/$file"
done
file root/usr/bin/podemu | grep ', stripped' || fail "podemu is not stripped"

depends=$(dpkg-deb --field packages/podemu_*.deb Depends)
for needed in openmpi-bin libdnnl libgfortran5; do
  echo "$depends" | grep -q "$needed" || fail "$needed is not among $depends"
done
if echo "$depends" | grep -E -e '-dev|grpc|protobuf|coinor|blas|sqlite|yaml'; then
  fail "podemu depends on what should be linked into it"
fi

agrees true "$transformer --processes 1" root/usr/bin/podemu
