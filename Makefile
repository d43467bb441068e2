# `make` builds build/rcprobe. It installs nothing and needs no Swift.

BUILD := build
CFLAGS ?= -O2 -g
# Swift's toolchain has a clang of its own, which may come first in PATH and lack the BPF target.
BPF_CC ?= /usr/bin/clang
BPFTOOL ?= /usr/sbin/bpftool
# The one that Debian's python3-* packages are for.
PYTHON ?= /usr/bin/python3

# To cross-compile: make ARCH=aarch64, with SYSROOT=DIRECTORY if its libraries are not installed here.
NATIVE := $(shell uname -m)
ARCH := $(NATIVE)
ARCH_DIR := loader/arch/$(ARCH)
ifeq ($(wildcard $(ARCH_DIR)/arch.mk),)
$(error rcprobe runs on x86_64 and aarch64, not on $(ARCH))
endif
ifneq ($(ARCH),$(NATIVE))
CROSS := $(ARCH)-linux-gnu-
# Debian's cross compilers prefer their own C library to that of a root, unless they are told.
IN_SYSROOT := $(if $(SYSROOT),--sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(ARCH)-linux-gnu \
	-L$(lastword $(wildcard $(SYSROOT)/usr/lib/gcc/$(ARCH)-linux-gnu/*)))
CC := $(CROSS)gcc $(IN_SYSROOT)
CXX := $(CROSS)g++ $(IN_SYSROOT)
EMULATOR := qemu-$(ARCH) $(SYSROOT:%=-L %)
endif
include $(ARCH_DIR)/arch.mk

WARNINGS := -Wall -Wextra -Werror -Wmissing-prototypes -Wstrict-prototypes -Wshadow -Wundef
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -Iloader -I$(ARCH_DIR) -isystem $(BUILD) $(WARNINGS) \
	$(CPU_FLAGS)
BPF_FLAGS := -std=gnu11 -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -D__$(ARCH)__ \
	-Iinclude -I$(ARCH_DIR) -idirafter $(SYSROOT)/usr/include/$(ARCH)-linux-gnu $(WARNINGS)
BARE_FLAGS := -O2 -ffreestanding -mgeneral-regs-only -fno-jump-tables -fno-stack-protector \
	-fno-reorder-blocks-and-partition -fno-asynchronous-unwind-tables $(CPU_BARE_FLAGS)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LDLIBS := -lbpf -lbcc-loader-static -lstdc++ -ldw -lelf -lcapstone -ljson-c -lz -lncursesw -lm

PORTABLE_SOURCES := $(shell find loader -path loader/arch -prune -o -name '*.c' -print)
SOURCES := $(sort $(PORTABLE_SOURCES) $(wildcard $(ARCH_DIR)/*.c))
STUBS := $(patsubst $(ARCH_DIR)/%.S,$(BUILD)/%.o,$(wildcard $(ARCH_DIR)/*.S))
UNIT_SOURCES := $(filter-out loader/cli/main.c,$(SOURCES)) $(wildcard tests/unit/*.c)
# The headers that are generated.
SKELETON := $(BUILD)/count.skel.h $(BUILD)/watch.skel.h $(BUILD)/sleepers.skel.h $(BUILD)/page.h

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/rcprobe

$(BUILD)/rcprobe: $(SOURCES:%.c=$(BUILD)/plain/%.o) $(STUBS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/rcprobe-sanitized: $(SOURCES:%.c=$(BUILD)/sanitized/%.o) $(STUBS) \
		$(BUILD)/plain/tests/sanitized_fork.o
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -Wl,--wrap=fork -o $@ $^ $(LDLIBS)

$(BUILD)/unit: $(UNIT_SOURCES:%.c=$(BUILD)/plain/%.o) $(STUBS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcriterion

$(BUILD)/unit-sanitized: $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.o) $(STUBS)
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcriterion

$(BUILD)/plain/%.o: %.c | $(SKELETON)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c | $(SKELETON)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MD -MP -c -o $@ $<

$(BUILD)/%.bpf.o: probes/%.bpf.c $(wildcard probes/*.h include/*.h $(ARCH_DIR)/cpu*.h)
	@contrib/packages.sh check build
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -c -o $@ $<

# These are copied into a target as bare code, so each must refer to nothing outside itself.
BARE_CODE := $(BUILD)/inline_counter.bin $(BUILD)/inline_hooks.bin
$(BARE_CODE): $(BUILD)/%.bin: probes/%.c \
	$(wildcard probes/inline*.h include/*.h $(ARCH_DIR)/cpu*.h) | $(SKELETON)
	$(CC) $(HOST_FLAGS) $(BARE_FLAGS) -c -o $(@:.bin=.o) $<
	! readelf -r $(@:.bin=.o) | grep -F .rela.text
	$(CROSS)objcopy -O binary -j .text $(@:.bin=.o) $@

$(STUBS): $(BUILD)/%.o: $(ARCH_DIR)/%.S $(wildcard $(ARCH_DIR)/*.h) $(BARE_CODE) \
	loader/engine/inline/stub_offsets.h
	$(CC) -Iinclude -Iloader -I$(ARCH_DIR) -Wa,-I$(BUILD) -c -o $@ $<

.SECONDARY: $(SKELETON:.skel.h=.bpf.o) $(SKELETON)
$(BUILD)/%.skel.h: $(BUILD)/%.bpf.o
	$(BPFTOOL) gen skeleton $< > $@

# The code of --html's page, as the bytes of an array.
$(BUILD)/page.h: $(wildcard loader/output/html/page/*)
	@contrib/packages.sh check build
	@mkdir -p $(@D)
	loader/output/html/page/assemble.sh > $(BUILD)/page.html
	od -An -v -tu1 $(BUILD)/page.html | sed 's/[0-9]\+/&,/g' > $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/plain $(BUILD)/sanitized -name '*.d' 2>/dev/null)
-include contrib/install.mk
-include tests/tests.mk $(filter-out tests/tests.mk,$(wildcard tests/*.mk))
