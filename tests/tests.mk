# The demo, the tests, the benchmarks and the linters.

JOBS := -j$(shell nproc)
PROGRAMS := $(BUILD)/programs
ARM64_LIBRARIES ?= $(abspath $(BUILD))/arm64-libraries
SWIFT_BIN = $(shell contrib/find-swift.sh)
SWIFTC = $(SWIFT_BIN)/swiftc -module-cache-path $(BUILD)/swift-cache
SWIFT_LIBRARIES = $(dir $(realpath $(SWIFT_BIN)/swiftc))../lib/swift/linux
SWIFT_CORE = -L$(SYSROOT)$(SWIFT_LIBRARIES) -Wl,-rpath,$(SWIFT_LIBRARIES) -lswiftCore
ifdef CROSS
# Debian's compiler for this machine, with the root's libraries.
SWIFT_LIBRARIES = /usr/libexec/swift/lib/swift/linux
SWIFTC += -target $(ARCH)-unknown-linux-gnu -sdk $(SYSROOT) -use-ld=lld -no-toolchain-stdlib-rpath \
	-resource-dir $(SYSROOT)/usr/libexec/swift/lib/swift$(if $(findstring -static-,$(SWIFT_FLAGS)),_static) \
	$(if $(findstring -static-,$(SWIFT_FLAGS)),,-Xlinker -rpath=$(SWIFT_LIBRARIES)) -Xlinker --build-id
endif
WITH_SWIFT = PATH="$$PATH:$(SWIFT_BIN)" RCPROBE_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1

# Installs what the groups need, builds the goals, and leaves the result to whoever called sudo.
# A third argument says that Swift is not needed.
define prepare
	@[ "$$(id -u)" = 0 ] || { echo "This loads probes, so it needs root: sudo make $@" >&2; exit 1; }
	@contrib/packages.sh install build $(1)
	$(if $(3),,@contrib/find-swift.sh --install >/dev/null)
	@$(MAKE) --no-print-directory -s $(JOBS) $(2); status=$$?; \
		[ -z "$$SUDO_UID" ] || chown -R "$$SUDO_UID:$$SUDO_GID" $(BUILD); exit $$status
endef

.PHONY: demo demo-swift demo-gobject unit test test-formats bench lint lint-page format \
	test-programs format-programs bench-programs

DEMO_PAGE := $(BUILD)/demo.html
define end_demo
	@[ -z "$$SUDO_UID" ] || chown "$$SUDO_UID:$$SUDO_GID" $(DEMO_PAGE)
	@echo; echo "Open the report in a browser: $(abspath $(DEMO_PAGE))"
endef

demo:
	@$(MAKE) --no-print-directory $(if $(shell contrib/find-swift.sh 2>/dev/null),demo-swift,demo-gobject)

# The plugin registry is kept out of the caller's home.
demo-gobject: PIPELINE := gst-launch-1.0 -q fakesrc num-buffers=500 ! queue ! fakesink
demo-gobject:
	$(call prepare,demo,all,without Swift)
	@echo "\$$ sudo $(BUILD)/rcprobe --top 12 --html $(DEMO_PAGE) -- $(PIPELINE)"
	@GST_REGISTRY=$(abspath $(BUILD))/gstreamer-registry.bin $(BUILD)/rcprobe --top 12 \
		--html $(DEMO_PAGE) -- $(PIPELINE)
	$(end_demo)

demo-swift:
	$(call prepare,,all $(PROGRAMS)/shop)
	@set -e; runs=$$(mktemp -d); $(PROGRAMS)/shop & trap "kill $$!; rm -r $$runs" EXIT; \
		echo "\$$ sudo $(BUILD)/rcprobe -p $$! -d 2"; $(BUILD)/rcprobe -p $$! -d 2; \
		echo; echo "Recording its stacks, its allocations and its heap for a report..."; \
		$(BUILD)/rcprobe -p $$! -d 1 -i 0.1 --stacks -o $$runs/1.rcp >/dev/null; \
		$(BUILD)/rcprobe allocs -p $$! -d 1 --every 1 -o $$runs/2.rcp >/dev/null; \
		$(BUILD)/rcprobe heap -p $$! -o $$runs/3.rcp >/dev/null; \
		$(BUILD)/rcprobe report $$runs/*.rcp --html $(DEMO_PAGE) >/dev/null
	$(end_demo)

# This compiles in half the time of -O2 -g. The plain build gives the warnings.
$(BUILD)/sanitized/%.o: SANITIZERS += -Og -g1 -w

unit:
	@contrib/packages.sh check unit
	@$(MAKE) --no-print-directory -s $(JOBS) $(BUILD)/unit
	$(BUILD)/unit

# A choice of tests builds only what it uses, as it goes. The whole suite is built first, on every
# core, and has more workers than cores because its tests often wait.
CHOSEN = $(TESTS)$(PYTEST_FLAGS)
WORKERS ?= $(if $(CHOSEN),0,6)
PYTEST = $(WITH_SWIFT) RCPROBE_BUILD_ON_DEMAND=$(if $(CHOSEN),1) $(PYTHON) -m pytest -q \
	-p no:cacheprovider -n $(WORKERS) --dist loadgroup $(or $(TESTS),tests/e2e)
UNIT_TESTS := $(BUILD)/unit $(BUILD)/unit-sanitized

test:
	$(call prepare,unit test,all $(if $(CHOSEN),,$(BUILD)/rcprobe-sanitized $(UNIT_TESTS) test-programs))
	$(if $(CHOSEN),,$(BUILD)/unit && $(BUILD)/unit-sanitized)
	$(PYTEST) -m 'not formats' --ignore-glob 'tests/e2e/test_browser*' $(PYTEST_FLAGS)

test-formats:
	$(call prepare,test formats,all $(if $(CHOSEN),,$(BUILD)/rcprobe-sanitized test-programs format-programs))
	$(PYTEST) -m formats $(PYTEST_FLAGS)

bench:
	$(call prepare,bench,all bench-programs)
	$(WITH_SWIFT) $(PYTHON) tests/bench/bench.py $(BENCH_FLAGS)

$(PROGRAMS)/shop: contrib/Demo.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -g -module-name Shop -o $@ $<

LINKINGS := workload workload-debug workload-fixed workload-static workload-static-executable
STRIPPED := workload-static-stripped workload-static-executable-stripped
PRELOADS := old_kernel.so bad_program.so throttled.so slow_start.so shared_folder.so
test-programs: $(addprefix $(PROGRAMS)/,$(LINKINGS) $(STRIPPED) names names-debug libPlugin.so \
	host host-sanitized $(PRELOADS))

bench-programs: $(PROGRAMS)/workload $(PROGRAMS)/json

SUPPORT := tests/programs/Support.swift $(PROGRAMS)/direct.o $(PROGRAMS)/stress.o
SWIFT_PROGRAM = $(SWIFTC) -Xlinker --build-id -import-objc-header tests/programs/stress.h -o $@ $^

$(PROGRAMS)/direct.o $(PROGRAMS)/stress.o: $(PROGRAMS)/%.o: tests/programs/%.c $(wildcard tests/programs/*.h)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -c -o $@ $<

$(PROGRAMS)/%: SWIFT_FLAGS = -O
$(PROGRAMS)/%-debug: SWIFT_FLAGS = -Onone -g
$(PROGRAMS)/%-fixed: SWIFT_FLAGS = -O -Xclang-linker -no-pie
$(PROGRAMS)/%-static: SWIFT_FLAGS = -O -static-stdlib -Xlinker --gc-sections
$(PROGRAMS)/%-static-executable: SWIFT_FLAGS = -O -static-executable -L $(BUILD)/no-icu

# Swift 6.0 links every static executable to ICU libraries that it neither has nor needs.
NO_ICU := $(foreach part,i18n uc data,$(BUILD)/no-icu/libicu$(part)swift.a)
$(addprefix $(PROGRAMS)/,workload-static-executable heap-static-executable): | $(NO_ICU)
$(NO_ICU):
	@mkdir -p $(@D)
	$(AR) rc $@

$(addprefix $(PROGRAMS)/,$(LINKINGS)): $(wildcard tests/programs/workload/*.swift) $(SUPPORT)
	$(SWIFT_PROGRAM) -wmo -module-name App $(SWIFT_FLAGS)

$(PROGRAMS)/names $(PROGRAMS)/names-debug: tests/programs/names/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -wmo -module-name App $(SWIFT_FLAGS)

$(PROGRAMS)/json: tests/programs/json/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -wmo -module-name App $(SWIFT_FLAGS)

$(PROGRAMS)/libPlugin.so: tests/programs/Plugin.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -wmo -module-name Plugin -O -emit-library

$(PROGRAMS)/%-stripped: $(PROGRAMS)/%
	$(CROSS)strip -o $@ $<

$(PROGRAMS)/host $(PROGRAMS)/host-sanitized: tests/programs/host.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 $(if $(filter %-sanitized,$@),-fsanitize=leak) -o $@ $<

$(PROGRAMS)/slow_start.so: PRELOAD_FLAGS := -Wl,-z,initfirst
$(addprefix $(PROGRAMS)/,$(PRELOADS)): $(PROGRAMS)/%.so: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -shared $(PRELOAD_FLAGS) -o $@ $<

# Each adds its own programs to test-programs and bench-programs.
include $(wildcard tests/programs/*.mk)

find_sources = $(shell find $(1) -name '$(2)' | sort)
C_FILES = $(call find_sources,include probes loader contrib tests,*.[ch])
SWIFT_FILES = $(call find_sources,contrib tests,*.swift)
# By default the analyser follows 45 times as many paths through each function, which takes too long.
TIDY = xargs -P$(shell nproc) -I{} clang-tidy --quiet {} -- \
	-Xclang -analyzer-config -Xclang max-nodes=5000

ARM64_FILES = $(filter loader/arch/aarch64/%.c tests/arm64/%.c,$(C_FILES))

lint: $(SKELETON) | $(ARM64_LIBRARIES)
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter-out $(ARM64_FILES),$(filter %.c,$(C_FILES))) | grep -vF .bpf.c | $(TIDY) $(HOST_FLAGS)
	printf '%s\n' $(ARM64_FILES) | $(TIDY) -Iloader/arch/aarch64 \
		$(HOST_FLAGS) --target=aarch64-linux-gnu --sysroot=$(ARM64_LIBRARIES)
	printf '%s\n' $(wildcard probes/*.bpf.c) | $(TIDY) $(BPF_FLAGS)
	shellcheck .ci/run $(call find_sources,contrib loader tests,*.sh)
	contrib/check-includes.sh
	$(MAKE) --no-print-directory lint-page
	$(PYTHON) -m flake8 --max-line-length 100 contrib tests
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy contrib/*.py tests/bench
	$(SWIFT_BIN)/swift-format lint --strict $(SWIFT_FILES)

# A Node.js that is not Debian's does not look where Debian's modules are.
lint-page:
	tsc -p loader/output/html/page
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 loader/output/html/page

format:
	clang-format -i $(C_FILES)
	$(SWIFT_BIN)/swift-format -i $(SWIFT_FILES)
