BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

PACKAGES = g++ cmake ninja-build ccache pkg-config libopenmpi-dev openmpi-bin libgrpc++-dev \
  libprotobuf-dev protobuf-compiler protobuf-compiler-grpc libdnnl-dev libhwy-dev libspdlog-dev \
  libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev libcereal-dev \
  doctest-dev python3-pytest iproute2
LINT_PACKAGES = clang-format clang-tidy python3-venv git

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h')
TOOLS = $(BUILD)/lint-tools/bin

.PHONY: all configure demo test bench lint lint-tools format clean

all: configure
	@cmake --build $(BUILD) -j $(JOBS) --target podemu podctl regression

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
	@cmake --build $(BUILD) --target bare_matmul
	python3 bench/run.py

lint: configure lint-tools
	@cmake --build $(BUILD) -j $(JOBS) --target podemu_messages
	@clang-format --dry-run --Werror $(SOURCES)
	$(TOOLS)/ruff format --check .
	$(TOOLS)/ruff check .
	$(TOOLS)/mypy --strict bench
	@printf '%s\n' $(filter %.cpp,$(SOURCES)) | xargs -P $(JOBS) -n 1 clang-tidy -p $(BUILD) --quiet

format: lint-tools
	@clang-format -i $(SOURCES)
	$(TOOLS)/ruff format .

lint-tools:
	@scripts/install-packages $(LINT_PACKAGES)
	@test -x $(TOOLS)/mypy || { /usr/bin/python3 -m venv $(BUILD)/lint-tools && \
	  $(TOOLS)/pip install --quiet ruff==0.8.4 mypy==1.14.0; }

clean:
	rm -rf $(BUILD)
