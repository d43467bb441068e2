# `make test-matrix`: other kernels, Swift versions and CPUs. docs/support.md describes the rows.

# Roots, and what is built in them, are kept here from one run to the next.
MATRIX ?= $(BUILD)/matrix
ROOTS := $(abspath $(MATRIX))
ROWS := $(addprefix test-matrix-,linux-5.10 linux-6.1 linux-6.12 debian-13 container arm64)
DEBIAN_13 := $(ROOTS)/debian-13
ARM64 := $(ROOTS)/debian-13-arm64
BUILD_13 := $(ROOTS)/build-debian-13
BUILD_ARM64 := $(ROOTS)/build-arm64

.PHONY: test-matrix $(ROWS) matrix-tools matrix-build matrix-build-13 matrix-build-arm64

test-matrix:
	@$(MAKE) --no-print-directory --keep-going -j1 $(ROWS)

matrix-tools:
	@[ "$$(id -u)" = 0 ] || { echo "The matrix needs root: sudo make test-matrix" >&2; exit 1; }
	@contrib/packages.sh install build matrix
	@mkdir -p $(BUILD_13) $(BUILD_ARM64)

SUITE_5.10 := bullseye
SUITE_6.1 := bookworm
SUITE_6.12 := trixie
$(ROOTS)/linux-%: | matrix-tools
	tests/matrix/root.sh $@ $(SUITE_$*) amd64 unpack linux-image-amd64 busybox-static

$(DEBIAN_13): | matrix-tools
	tests/matrix/root.sh $@ trixie amd64 install $(shell contrib/packages.sh list build) make \
		swiftlang lld g++-aarch64-linux-gnu python3-pytest python3-pyelftools \
		pkgconf libglib2.0-dev libgstreamer1.0-0 libgnustep-base-dev gobjc systemd python3-prometheus-client

$(ARM64): | matrix-tools
	tests/matrix/root.sh $@ trixie arm64 unpack $(filter %-dev,$(shell contrib/packages.sh list build)) \
		libstdc++-14-dev swiftlang-dev libswiftlang linux-image-arm64 busybox-static \
		python3-pytest python3-pyelftools

# A row's file lists its tests, mostly from tests/e2e, and the programs that those need.
row_tests = $(shell sed -n "s/^tests.*/'&'/p" tests/matrix/$(@:test-matrix-%=%).txt)
row_goals = $(addprefix $(1)/,rcprobe \
	$(addprefix programs/,$(shell sed -n 's/^programs://p' $(2:%=tests/matrix/%.txt))))
row_pytest = env RCPROBE_BUILD=$(1) PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
	PYTHONPATH=tests/e2e:tests/matrix \
	$(PYTHON) -m pytest -v --tb=short -p no:cacheprovider -p rows $(row_tests) $(PYTEST_FLAGS)

HERE := $(abspath $(BUILD))
IN_DEBIAN_13 = SHARED="$(BUILD_13)" tests/matrix/enter.sh $(DEBIAN_13)
BOOT = SHARED="$(HERE) $(abspath $(SWIFT_BIN)/../lib)" tests/matrix/boot.sh x86_64

matrix-build: | matrix-tools
	@$(MAKE) --no-print-directory -s $(JOBS) $(call row_goals,$(BUILD),linux-6.1 linux-5.10)

matrix-build-13: | $(DEBIAN_13)
	$(IN_DEBIAN_13) make -s $(JOBS) BUILD=$(BUILD_13) SWIFT_BIN=/usr/bin \
		$(call row_goals,$(BUILD_13),debian-13 container linux-6.12)

# Debian's own compiler for x86-64, with its libraries for arm64. Nothing is compiled under emulation.
ARM64_SWIFT := /usr/libexec/swift/lib/swift
ARM64_SWIFTC := swiftc -module-cache-path $(BUILD_ARM64)/swift-cache -target aarch64-unknown-linux-gnu \
	-sdk $(ARM64) -resource-dir $(ARM64)$(ARM64_SWIFT) -use-ld=lld -no-toolchain-stdlib-rpath \
	-Xlinker -rpath=$(ARM64_SWIFT)/linux -Xlinker --build-id

matrix-build-arm64: | $(DEBIAN_13) $(ARM64)
	SHARED="$(BUILD_ARM64) $(ARM64)" tests/matrix/enter.sh $(DEBIAN_13) make -s $(JOBS) \
		BUILD=$(BUILD_ARM64) ARCH=aarch64 SYSROOT=$(ARM64) SWIFTC='$(ARM64_SWIFTC)' \
		$(call row_goals,$(BUILD_ARM64),arm64)

test-matrix-linux-6.1: matrix-build | $(ROOTS)/linux-6.1
	RCPROBE_BUILD=$(HERE) PYTHONPATH=tests/e2e $(PYTHON) -B tests/matrix/test_same_counts.py
	$(BOOT) $| / $(call row_pytest,$(HERE))

test-matrix-linux-5.10: matrix-build | $(ROOTS)/linux-5.10
	$(BOOT) $| / $(call row_pytest,$(HERE))

test-matrix-debian-13: matrix-build-13
	$(IN_DEBIAN_13) $(call row_pytest,$(BUILD_13))

test-matrix-container: matrix-build-13 $(BUILD)/rcprobe
	$(call row_pytest,$(BUILD_13)) --tracer $(HERE)/rcprobe --container $(DEBIAN_13)

test-matrix-linux-6.12: matrix-build-13 | $(ROOTS)/linux-6.12
	SYSTEMD=1 SHARED=$(BUILD_13) tests/matrix/boot.sh x86_64 $| $(DEBIAN_13) $(call row_pytest,$(BUILD_13))

test-matrix-arm64: matrix-build-arm64
	SHARED=$(BUILD_ARM64) tests/matrix/boot.sh aarch64 $(ARM64) $(ARM64) $(call row_pytest,$(BUILD_ARM64))
