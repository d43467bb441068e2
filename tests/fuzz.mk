# `make fuzz`: each parser under libFuzzer, ASan and UBSan. See CONTRIBUTING.md.

# Swift's toolchain has a clang of its own, which may come first in PATH.
FUZZ_CC ?= /usr/bin/clang
# Clang counts a sum with a null pointer as an overflow, and glibc's obstack.h is built on those.
FUZZ_CFLAGS := -O1 -gline-tables-only $(SANITIZERS) -fno-sanitize=pointer-overflow
# ASan's work on a buffer of 16 MB would be most of each run.
FUZZ_CFLAGS += -DRC_CHUNK_BYTES=65536U
FUZZ_SOURCES := $(filter-out loader/cli/main.c,$(SOURCES)) \
	$(filter-out %/replay.c %/mutate.c,$(wildcard tests/fuzz/*.c))

SEED_PROGRAMS := workload heap names sites-framed blocks buffers history libflat.so libPlugin.so shop \
	churn-shared churn-musl \
	$(addprefix runtimes/,libarc.so mini objc-stripped)

.PHONY: fuzz
fuzz: arm64-libraries
	$(call prepare,fuzz,all $(BUILD)/fuzzer $(BUILD)/fuzzer-arm64 \
		$(addprefix $(PROGRAMS)/,fuzz-replay $(SEED_PROGRAMS)))
	ARM64_LIBRARIES=$(ARM64_LIBRARIES) $(WITH_SWIFT) $(PYTHON) tests/fuzz/run.py $(FUZZ_FLAGS)

$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/fuzzing/%.o) $(BUILD)/fuzzing/tests/fuzz/mutate.o $(STUBS)
	$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

# These only look addresses up, and tracing their comparisons would be half of each run.
$(addprefix $(BUILD)/fuzzing/loader/,target/space.o runtime/swift/reader.o base/index.o): \
	UNTRACED := -fno-sanitize-coverage=trace-cmp

$(BUILD)/fuzzing/%.o: %.c | $(SKELETON)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(HOST_FLAGS) -w $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link $(UNTRACED) -MD -MP -c -o $@ $<

# What reads arm64's code is plain C, so it is fuzzed on any CPU.
FUZZ_ARM64_SOURCES := $(wildcard tests/arm64/fuzz/*.c loader/arch/aarch64/decode*.c) \
	$(patsubst %,loader/arch/aarch64/%.c,arch atomics calls detour emit exits frames operations \
		register_uses swaps window) \
	$(patsubst %,loader/target/%.c,binary callees debug_files flow frame_rules lines module operations process \
		relocations stack_height swaps symbols) \
	$(wildcard loader/base/*.c) loader/engine/inline/emit.c

$(BUILD)/fuzzer-arm64: $(FUZZ_ARM64_SOURCES:%.c=$(BUILD)/fuzzing/arm64/%.o)
	$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(BUILD)/fuzzing/arm64/loader/arch/aarch64/decode%.o $(BUILD)/fuzzing/arm64/loader/arch/aarch64/decode.o: \
	UNTRACED := -fno-sanitize-coverage=trace-cmp

$(BUILD)/fuzzing/arm64/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) -Iloader/arch/aarch64 -D__aarch64__ $(HOST_FLAGS) -w $(FUZZ_CFLAGS) \
		-fsanitize=fuzzer-no-link $(UNTRACED) -MD -MP -c -o $@ $<

# The same targets without libFuzzer, so that the test suite can replay what it has found.
test-programs: $(PROGRAMS)/fuzz-replay
$(PROGRAMS)/fuzz-replay: $(FUZZ_SOURCES:%.c=$(BUILD)/sanitized/%.o) \
	$(BUILD)/sanitized/tests/fuzz/replay.o $(STUBS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(shell find $(BUILD)/fuzzing -name '*.d' 2>/dev/null)
