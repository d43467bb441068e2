# `make test-arm64`: cross-compiles rcprobe, and runs the programs of tests/arm64 under user-mode QEMU.
# They check the code that reads and writes arm64's instructions, on its real Swift runtime.

BUILD_LIBRARIES = $(filter %-dev,$(shell contrib/packages.sh list build))
ARM64_PACKAGES = $(BUILD_LIBRARIES) libstdc++-14-dev libswiftlang
ARM64_TESTS := $(basename $(wildcard tests/arm64/*.c))

.PHONY: arm64-libraries test-arm64 run-arm64-tests $(ARM64_TESTS)

$(ARM64_LIBRARIES):
	tests/matrix/root.sh $@ trixie arm64 unpack $(ARM64_PACKAGES)

arm64-libraries:
	$(call prepare,arm64,$(ARM64_LIBRARIES),without Swift)

test-arm64: arm64-libraries
	$(call prepare,arm64,ARCH=aarch64 BUILD=$(BUILD)/arm64 SYSROOT=$(ARM64_LIBRARIES) CFLAGS=-O2 all run-arm64-tests,without Swift)

$(BUILD)/tests/arm64/%: $(BUILD)/plain/tests/arm64/%.o \
		$(patsubst %.c,$(BUILD)/plain/%.o,$(wildcard tests/arm64/support/*.c)) $(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
.PRECIOUS: $(BUILD)/plain/%.o

# Each is given the path of the runtime, and fails by its exit status.
run-arm64-tests: $(ARM64_TESTS)
$(ARM64_TESTS): %: $(BUILD)/%
	$(EMULATOR) -cpu max,pauth-impdef=on $< $(SYSROOT)$(SWIFT_LIBRARIES)/libswiftCore.so
