#!/bin/sh
# Installs the build, moves the installation, and uses its programs and its library.
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

DESTDIR="$scratch/staged" cmake --install "$build" --prefix /opt/podemu >installed.log
prefix="$scratch/moved elsewhere"
mv staged/opt/podemu "$prefix"
for path in "$repo" "$build" /opt/podemu; do
  # From the start of a word, since a checkout in /podemu is also the end of include/podemu.
  if grep -rlF -e "\"$path" -e ";$path" -e " $path" -e ":$path" "$prefix"/lib*/cmake; then
    fail "the CMake package holds a path that does not move with it"
  fi
done
test -f "$prefix/share/zsh/site-functions/_podemu"

agrees true "$transformer" "$prefix/bin/podemu"
build_users_project user -DCMAKE_PREFIX_PATH="$prefix"
regression_agrees user/build/regression
