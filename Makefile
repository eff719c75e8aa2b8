# Every target does its own set-up on Debian 12 or 13, as root or through sudo.

PYTHON ?= python3
WORKLOADS ?= build/workloads
BIN := .venv/bin
LINKER ?= $(BIN)/ld.ligate

BUILD_PACKAGES := gcc libc6-dev binutils python3-dev python3-venv
TEST_PACKAGES := g++ gfortran gdb clang-19 lld-19 llvm-19 llvm-19-linker-tools libclang-rt-19-dev musl-tools \
	libc++1-19 strace elfutils patchelf cmake ninja-build meson libtool autoconf automake zstd fish zsh mandoc \
	g++-aarch64-linux-gnu g++-i686-linux-gnu qemu-user qemu-system-x86 chromium chromium-driver \
	fonts-dejavu-core $(if $(shell command -v cargo),,cargo) $(if $(shell command -v go),,golang-go)
SOURCE_BUILD_PACKAGES := g++ make dpkg-dev ccache cmake ninja-build meson autoconf automake libtool libtool-bin \
	libltdl-dev pkg-config dejagnu tcl-dev libatomic-ops-dev libbz2-dev libexpat1-dev libffi-dev liblzma-dev \
	libmd-dev libsqlite3-dev libssl-dev zlib1g-dev
LINUX_PACKAGES := linux-source bc bison flex libelf-dev xz-utils qemu-system-x86
CONFORMANCE_PARTS := conformance-links conformance-packages conformance-linux conformance-self conformance-tools \
	conformance-macho conformance-dyld conformance-audit conformance-differential conformance-damage \
	conformance-incremental conformance-release

export PATH := $(CURDIR)/$(BIN):$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: build demo lint test bench bench-tools bench-dyld bench-exports bench-incremental conformance $(CONFORMANCE_PARTS) clean build-packages workloads
# Only one apt-get can run at a time.
.NOTPARALLEL:

build: .venv/.installed
	$(BIN)/python setup.py -q build_ext --inplace
	@# As an installer would: with PYTHONDONTWRITEBYTECODE set, every link would compile the plain modules.
	@$(BIN)/python -m compileall -q src

demo: build
	@mkdir -p build
	gcc -B"$$(ligate ld-dir)" examples/hello.c -o build/hello
	build/hello
	readelf -p .comment build/hello
	@readelf -p .comment build/hello | grep -q Ligate || { echo "gcc used another linker" >&2; exit 1; }

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: build lint
	@scripts/install-packages $(TEST_PACKAGES)
	$(BIN)/python scripts/macos_sysroot.py build/macos
	$(BIN)/pytest -n auto $(PYTEST_FLAGS)

bench: build workloads
	@bench/install-peers "$(WORKLOADS)"
	$(BIN)/python -m bench.links "$(WORKLOADS)"
	$(BIN)/python -m bench.report "$(WORKLOADS)" $(BENCH_FLAGS)
	$(BIN)/python -m bench.serial "$(WORKLOADS)/clang.args"
	$(BIN)/python -m bench.scaling "$(WORKLOADS)"
	@scripts/install-packages dpkg-dev
	$(BIN)/python -m bench.configure "$(WORKLOADS)"

bench-tools: build workloads
	@bench/install-peers "$(WORKLOADS)"
	@scripts/install-packages llvm-19 elfutils
	$(BIN)/pip install -q lief
	$(BIN)/python -m bench.tools "$(WORKLOADS)" $(BENCH_FLAGS)

bench-incremental: build workloads
	@bench/install-peers "$(WORKLOADS)"
	$(BIN)/python -m bench.links "$(WORKLOADS)" --links debug
	$(BIN)/python -m bench.incremental.timings "$(WORKLOADS)" $(BENCH_FLAGS)

bench-exports: build
	@scripts/install-packages g++ cmake ninja-build dpkg-dev
	$(BIN)/python -m bench.exports "$(WORKLOADS)/exports" $(BENCH_FLAGS)

bench-dyld: build
	@scripts/install-packages clang-19 llvm-19 libc++1-19
	$(BIN)/python -m bench.dyld.launch "$(WORKLOADS)" $(BENCH_FLAGS)

# Each part is a target of its own, and a failure in one does not stop the rest.
conformance:
	@$(MAKE) --keep-going --no-print-directory $(CONFORMANCE_PARTS)

conformance-links: build
	@bench/prepare-links "$(WORKLOADS)" elf
	@scripts/install-packages qemu-user gdb lld-19 "lib$$(py3versions --default)-testsuite"
	$(BIN)/python -m bench.conformance "$(WORKLOADS)" "$(LINKER)" $(CONFORMANCE_FLAGS)

conformance-packages: build
	@scripts/install-packages $(SOURCE_BUILD_PACKAGES)
	$(BIN)/python -m bench.packages "$(WORKLOADS)/packages" $(if $(PACKAGES),--only $(PACKAGES))

conformance-linux: build
	@scripts/install-packages $(LINUX_PACKAGES)
	$(BIN)/python -m bench.linux "$(WORKLOADS)" "$(LINKER)"

conformance-self: build
	@scripts/install-packages $(TEST_PACKAGES)
	$(BIN)/python -m bench.self_hosting "$(WORKLOADS)/self" -n auto $(PYTEST_FLAGS)

conformance-release: build
	@scripts/install-packages git clang-19 bazel-bootstrap bazel-platforms bazel-rules-java bazel-skylib
	$(BIN)/pip install -q build uv
	$(BIN)/python -m bench.release "$(WORKLOADS)/release" $(RELEASE_FLAGS)
	$(BIN)/pytest tests/builds/bazel_recipe.py

conformance-tools: build
	@scripts/install-packages $(TEST_PACKAGES) dpkg-dev
	@bench/install-apple "$(WORKLOADS)"
	$(BIN)/python -m bench.tool_conformance "$(WORKLOADS)" $(TOOLS_FLAGS)

conformance-macho: build
	@scripts/install-packages $(TEST_PACKAGES) dpkg-dev tcl
	@bench/install-apple "$(WORKLOADS)" rust
	@bench/prepare-links "$(WORKLOADS)" macho
	$(BIN)/python -m bench.mac_programs "$(WORKLOADS)"
	$(BIN)/pytest -n auto tests/macho --compare --workloads="$(WORKLOADS)" $(PYTEST_FLAGS)

conformance-differential: build
	@scripts/install-packages $(TEST_PACKAGES)
	@bench/install-apple "$(WORKLOADS)"
	$(BIN)/python scripts/macos_sysroot.py build/macos
	$(BIN)/python -m bench.differential x86-64 i386 aarch64 macos-x86_64 macos-arm64 --count 2000 \
		--ld64 "$(WORKLOADS)/bin/ld64" --keep "$(WORKLOADS)/differential" $(DIFFERENTIAL_FLAGS)

conformance-incremental: build
	@scripts/install-packages $(TEST_PACKAGES) make dpkg-dev
	$(BIN)/python -m bench.incremental.replay "$(WORKLOADS)/incremental" $(REPLAY_FLAGS)
	$(BIN)/python -m bench.incremental.sequences $(SEQUENCE_FLAGS)

conformance-audit: build
	@scripts/install-packages $(TEST_PACKAGES)
	$(BIN)/python -m bench.system_audit $(AUDIT_FLAGS)

conformance-damage: build
	@scripts/install-packages clang-19 lld-19 llvm-19
	$(BIN)/python -m bench.damage --cases 1000000 $(DAMAGE_FLAGS)
	$(BIN)/python -m bench.damage.sanitized "$(WORKLOADS)/sanitized" --first 1000000 --cases 8000 $(DAMAGE_FLAGS)
	$(BIN)/python -m bench.damage.sizes "$(WORKLOADS)"

conformance-dyld: build
	@scripts/install-packages $(TEST_PACKAGES) dpkg-dev tcl
	@bench/install-apple "$(WORKLOADS)" rust
	$(BIN)/pytest -n auto tests/dyld --linker=ld64 --workloads="$(WORKLOADS)" $(PYTEST_FLAGS)
	$(BIN)/python -m bench.dyld.conformance "$(WORKLOADS)"

clean:
	rm -rf build dist .venv src/*.egg-info src/ligate/_bundles .mypy_cache .ruff_cache .pytest_cache .import_linter_cache
	find src -name '*.so' -delete
	find . -name __pycache__ -prune -exec rm -rf {} +

workloads:
	@bench/prepare-links "$(WORKLOADS)"

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

.venv/.installed: pyproject.toml bin/ligate bin/ligate-start | build-packages
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q --upgrade setuptools wheel "Cython>=3.3,<3.4"
	$(BIN)/pip install -q --no-build-isolation -e '.[dev]'
	@touch $@
