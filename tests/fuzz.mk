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
fuzz:
	$(call prepare,fuzz,all $(BUILD)/fuzzer \
		$(addprefix $(PROGRAMS)/,fuzz-replay $(SEED_PROGRAMS)))
	$(WITH_SWIFT) $(PYTHON) tests/fuzz/run.py $(FUZZ_FLAGS)

$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/fuzzing/%.o) $(BUILD)/fuzzing/tests/fuzz/mutate.o $(STUBS)
	$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

# These only look addresses up, and tracing their comparisons would be half of each run.
$(addprefix $(BUILD)/fuzzing/loader/,target/space.o runtime/swift/reader.o base/index.o): \
	UNTRACED := -fno-sanitize-coverage=trace-cmp

$(BUILD)/fuzzing/%.o: %.c | $(SKELETON)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(HOST_FLAGS) -w $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link $(UNTRACED) -MD -MP -c -o $@ $<

# The same targets without libFuzzer, so that the test suite can replay what it has found.
test-programs: $(PROGRAMS)/fuzz-replay
$(PROGRAMS)/fuzz-replay: $(FUZZ_SOURCES:%.c=$(BUILD)/sanitized/%.o) \
	$(BUILD)/sanitized/tests/fuzz/replay.o $(STUBS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

-include $(shell find $(BUILD)/fuzzing -name '*.d' 2>/dev/null)
