BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

PACKAGES = g++ cmake ninja-build ccache pkg-config libopenmpi-dev openmpi-bin libgrpc++-dev \
  libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libdnnl-dev libhwy-dev libspdlog-dev \
  libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev libcereal-dev \
  libcsv-dev coinor-libcbc-dev liblapack-dev libblas-dev libbz2-dev zlib1g-dev \
  libsqlitecpp-dev libsqlite3-dev libyaml-cpp-dev libssl-dev  \
  python3-grpcio doctest-dev libsimgrid-dev python3-pytest iproute2
# Earlier versions of clang-tidy also go through the system headers, and take three times as long.
LINT_PACKAGES = clang-format clang-tidy-22 git

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')
TOOLS = $(BUILD)/lint-tools
PEERS = $(BUILD)/peers

# Makes the environment $(1), with the packages $(2), unless that has been done.
python_packages = test -f $(1)/ready || { scripts/install-packages python3-venv && \
  /usr/bin/python3 -m venv $(1) && $(1)/bin/pip install --quiet $(2) && touch $(1)/ready; }

.PHONY: all configure demo test bench lint lint-tools format clean

all: configure
	@cmake --build $(BUILD) -j $(JOBS) --target podemu podctl regression ring_all_gather

configure:
	@scripts/install-packages $(PACKAGES)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  $(CMAKE_FLAGS) >/dev/null

demo: all
	$(BUILD)/bin/podemu run transformer --slice 4x4x4 --steps 30 --fault link:1,0,0:+y@step=10

test: configure
	@cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) --verbose

bench: all
	@cmake --build $(BUILD) --target plan_wiring bare_matmul bare_all_reduce simgrid_all_reduce
	@$(call python_packages,$(PEERS),jax)
	PODEMU_BIN=$(BUILD)/bin $(PEERS)/bin/python bench/run.py

lint: configure lint-tools
	@cmake --build $(BUILD) -j $(JOBS) --target podemu_messages
	@clang-format --dry-run --Werror $(SOURCES)
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/mypy --strict --ignore-missing-imports bench
	@printf '%s\n' $(filter %.cpp,$(SOURCES)) | xargs -P $(JOBS) -n 1 clang-tidy-22 -p $(BUILD) --quiet

format: lint-tools
	@clang-format -i $(SOURCES)
	$(TOOLS)/bin/ruff format .

lint-tools:
	@scripts/install-packages $(LINT_PACKAGES)
	@$(call python_packages,$(TOOLS),ruff==0.8.4 mypy==1.14.0)

clean:
	rm -rf $(BUILD)
