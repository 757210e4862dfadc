BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local

PACKAGES = $(shell cat cmake/libraries.debian cmake/headers.debian) ninja-build \
  openmpi-bin protobuf-compiler protobuf-compiler-grpc
DEB_PACKAGES = dpkg-dev file
TEST_PACKAGES = $(DEB_PACKAGES) python3-grpcio doctest-dev libsimgrid-dev python3-pytest \
  iproute2 jq mpich openssh-client
# Debian starts these as it installs them, so only `make daemons` does. The tests start their own.
DAEMON_PACKAGES = openssh-server slurmctld slurmd slurm-client
LINT_PACKAGES = clang-format-22 clang-tidy-22 shellcheck git

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')
TOOLS = $(BUILD)/lint-tools
PEERS = $(BUILD)/peers
JAX ?= jax
OLD_JAX = jax==0.8.2
OLD_JAX_TESTS = tests/jax/test_slice.py tests/jax/test_examples.py -k "slice or convnet"

# Makes the environment $(1), with the packages $(2), unless that has been done.
python_packages = test "$$(cat $(1)/ready 2>/dev/null)" = "$(2)" || { \
  scripts/install-packages python3-venv && /usr/bin/python3 -m venv $(1) && \
  $(1)/bin/pip install --quiet $(2) && echo "$(2)" >$(1)/ready; }

CONFIGURE = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) >/dev/null

.PHONY: daemons try-docker all programs configure install deb wheel demo test test-jax bench lint lint-tools format clean

all: programs
	@cmake --build $(BUILD) -j $(JOBS) --target regression ring_all_gather ratings

programs:
	@scripts/install-packages $(PACKAGES)
	@$(CONFIGURE)
	@cmake --build $(BUILD) -j $(JOBS) --target podemu podctl

# Adds the tests and benchmarks to the build.
configure:
	@scripts/install-packages $(PACKAGES) $(TEST_PACKAGES)
	@$(CONFIGURE) -DPODEMU_TESTS=ON

install: programs
	DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

deb: programs
	@scripts/install-packages $(DEB_PACKAGES)
	@rm -rf $(BUILD)/packages
	cpack --config $(BUILD)/CPackConfig.cmake
	@rm -rf $(BUILD)/packages/_CPack_Packages

wheel: programs
	@$(call python_packages,$(BUILD)/wheel-tools,scikit-build-core)
	@rm -rf $(BUILD)/wheels
	$(BUILD)/wheel-tools/bin/pip wheel --quiet --no-deps --no-build-isolation \
	  --config-settings cmake.define.PODEMU_PROGRAMS=$(abspath $(BUILD))/bin -w $(BUILD)/wheels .

demo: all
	$(BUILD)/bin/podemu run transformer --slice 4x4x4 --steps 30 --fault link:1,0,0:+y@step=10

test: configure
	@cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) --verbose
	@$(MAKE) --no-print-directory test-jax

# Runs the tests $(3) against the wheel, in the environment $(1) with the JAX $(2).
jax_tests = $(call python_packages,$(1),$(2) flax optax orbax-checkpoint grpcio-reflection psutil \
  pytest safetensors) && $(1)/bin/pip install --quiet --force-reinstall --no-deps $(BUILD)/wheels/*.whl && \
  PODEMU_BIN=$(abspath $(1))/bin $(1)/bin/python -m pytest -q -p no:cacheprovider $(3)

test-jax: wheel
	@$(call jax_tests,$(BUILD)/jax-tests,$(JAX),tests/jax)
	@$(call jax_tests,$(BUILD)/old-jax-tests,$(OLD_JAX),$(OLD_JAX_TESTS))

daemons:
	@scripts/install-packages $(DAEMON_PACKAGES)

# Status 77 is a skip, which the script has announced.
try-docker: $(if $(PREBUILT),deb)
	PREBUILT=$(PREBUILT) tests/docker/drill.sh || test $$? = 77

# The slow trials of tests/packages, such as try-arm64.
try-%: all
	@scripts/install-packages git jq
	BUILD=$(BUILD) tests/packages/$*.sh

bench: configure all
	@cmake --build $(BUILD) --target plan_wiring bare_matmul bare_all_reduce simgrid_all_reduce \
	  embedding_step
	@$(call python_packages,$(PEERS),jax torch grpcio-reflection)
	PYTHONPATH=python PODEMU_BIN=$(BUILD)/bin $(PEERS)/bin/python bench/run.py

lint: configure lint-tools
	@cmake --build $(BUILD) -j $(JOBS) --target podemu_messages
	@clang-format-22 --dry-run --Werror $(SOURCES)
	shellcheck -x scripts/* tests/*/*.sh docker/start-* deploy/job.sbatch deploy/completion/*.bash
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/mypy --strict --ignore-missing-imports bench examples python
	@jq -r '.[].file' $(BUILD)/compile_commands.json | grep -F $(addprefix -e /,$(filter %.cpp,$(SOURCES))) | \
	  xargs -d '\n' -P $(JOBS) -n 1 clang-tidy-22 -p $(BUILD) --quiet

format: lint-tools
	@clang-format-22 -i $(SOURCES)
	$(TOOLS)/bin/ruff format .

lint-tools:
	@scripts/install-packages $(LINT_PACKAGES)
	@$(call python_packages,$(TOOLS),ruff==0.17.8 mypy==2.5.0)

clean:
	rm -rf $(BUILD)
