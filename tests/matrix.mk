# `make test-matrix`: other kernels, Swift versions and CPUs. docs/support.md describes the rows.

# Roots, and what is built in them, are kept here from one run to the next.
MATRIX ?= $(BUILD)/matrix
ROOTS := $(abspath $(MATRIX))
ROWS := $(addprefix test-matrix-,linux-5.10 linux-6.1 linux-6.12 debian-13 container arm64 arm64-16k)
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

$(ROOTS)/linux-6.12-arm64-16k: | matrix-tools
	tests/matrix/root.sh $@ trixie arm64 unpack linux-image-arm64-16k busybox-static

$(DEBIAN_13): | matrix-tools
	tests/matrix/root.sh $@ trixie amd64,arm64 install $(shell contrib/packages.sh list build deb) make \
		$(addsuffix :arm64,libbpf1 libdw1t64 libjson-c5 libncursesw6 libstdc++6) \
		qemu-user qemu-system-arm cpio kmod xz-utils \
		swiftlang lld g++-aarch64-linux-gnu gobjc-aarch64-linux-gnu python3-pytest python3-pyelftools \
		pkgconf libglib2.0-dev libgstreamer1.0-0 libgnustep-base-dev gobjc systemd python3-prometheus-client

# Python's modules are compiled here, or each guest would spend a minute on them.
$(ARM64): | $(DEBIAN_13)
	tests/matrix/root.sh $@ trixie arm64 unpack $(ARM64_PACKAGES) swiftlang-dev linux-image-arm64 \
		busybox-static bash dash coreutils sed grep util-linux libc-bin binutils strace gdb-minimal \
		python3-pytest python3-pyelftools python3-seccomp python3-prometheus-client \
		libglib2.0-dev gstreamer1.0-tools libgnustep-base1.31 libobjc-14-dev libblocksruntime0 \
		libjemalloc-dev libmimalloc-dev libtcmalloc-minimal4t64 musl-dev
	cp $(DEBIAN_13)/etc/passwd $(DEBIAN_13)/etc/group $@/etc
	SHARED=$@ tests/matrix/enter.sh $(DEBIAN_13) python3 -m compileall -qq -j0 -s $@ -p / \
		$@/usr/lib/python3 $@/usr/lib/python3.13

# For the static build: Debian 13's libelf.a lacks some of its own functions.
$(ROOTS)/debian-12-arm64: | matrix-tools
	tests/matrix/root.sh $@ bookworm arm64 unpack $(BUILD_LIBRARIES) libstdc++-12-dev \
		$(shell contrib/packages.sh list static)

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

# Nothing is compiled under emulation.
matrix-build-arm64: $(BUILD)/rcprobe | $(DEBIAN_13) $(ARM64) $(ROOTS)/debian-12-arm64
	SHARED="$(BUILD_ARM64) $(ARM64)" tests/matrix/enter.sh $(DEBIAN_13) make -s $(JOBS) \
		BUILD=$(BUILD_ARM64) ARCH=aarch64 SYSROOT=$(ARM64) SWIFT_BIN=/usr/bin \
		$(sort $(call row_goals,$(BUILD_ARM64),arm64 arm64-16k)) deb
	$(IN_DEBIAN_13) swiftc --version >$(BUILD_ARM64)/swift-version 2>&1
	$(MAKE) --no-print-directory -s $(JOBS) ARCH=aarch64 BUILD=$(BUILD_ARM64)/static \
		SYSROOT=$(ROOTS)/debian-12-arm64 static
	RCPROBE_BUILD=$(HERE) PYTHONPATH=tests/e2e $(PYTHON) -B tests/matrix/test_same_reports.py $(BUILD_ARM64)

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

# With Debian 13's QEMU: under Debian 12's, any program that uses memory tags dies.
boot_arm64 = SHARED="$(BUILD_ARM64) $(sort $(ARM64) $(2))" tests/matrix/enter.sh $(DEBIAN_13) \
	env SHARED=$(BUILD_ARM64) tests/matrix/boot.sh $(1) $(2) $(ARM64) $(call row_pytest,$(BUILD_ARM64))

test-matrix-arm64: matrix-build-arm64
	$(call boot_arm64,aarch64,$(ARM64))

test-matrix-arm64-16k: matrix-build-arm64 | $(ROOTS)/linux-6.12-arm64-16k
	$(call boot_arm64,aarch64-full,$|)
