#!/bin/sh
# Builds with conda-forge's newest compiler and libraries, and runs the core tests and a job.
# shellcheck source=tests/packages/common.sh
. "$(dirname "$0")/common.sh"

env="$work/conda-env"
# Left to itself, the solver takes an old spdlog, to keep the newest fmt.
[ -d "$env" ] || micromamba create --yes --prefix "$env" --override-channels --channel conda-forge \
  gxx cmake ninja pkg-config openmpi libgrpc libprotobuf openssl zlib onednn libhwy fmt \
  'spdlog>=1.17' cli11 nlohmann_json xxhash cereal coin-or-cbc 'libblas=*=*netlib' sqlitecpp \
  yaml-cpp doctest
# conda-forge has no libcsv.
ln -sf /usr/include/csv.h "$env/include"
ln -sf /usr/lib/*/libcsv.so* "$env/lib"

export PATH="$env/bin:$PATH"
cmake -S "$repo" -B "$work/conda-build" -DCMAKE_PREFIX_PATH="$env" -DCMAKE_CXX_COMPILER="$env/bin/g++" \
  -DPODEMU_TESTS=ON -DPODEMU_WARNINGS_AS_ERRORS=ON
cmake --build "$work/conda-build" -j "$(nproc)" --target podemu podctl core_tests

"$work/conda-build/bin/core_tests"
agrees false "$transformer" "$work/conda-build/bin/podemu"
agrees false "$transformer" on_eight "$work/conda-build/bin/podemu"

# Open MPI 5 on several hosts, and when processes die. Slurm's PMIx belongs to the system's MPI.
cd "$repo/tests/system"
PODEMU_BIN="$work/conda-build/bin" pytest-3 -q -rs -p no:cacheprovider test_cluster.py test_endings.py \
  test_launching.py test_network_controller.py
