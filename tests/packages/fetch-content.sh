#!/bin/sh
# Builds the last commit inside a user's project, with CMake's FetchContent.
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

build_users_project "$work/fetching" -DREPOSITORY="file://$repo" \
  -DCOMMIT="$(git -C "$repo" rev-parse HEAD)"
regression_agrees "$work/fetching/build/regression"

podemu="$work/fetching/build/_deps/podemu-build/cli/podemu"
cmake --build "$work/fetching/build" -j "$(nproc)" --target podemu
agrees true "$transformer" "$podemu"
