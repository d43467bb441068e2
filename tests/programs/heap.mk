# The targets of `heap` and `leaks`. tests.mk gives each suffix its flags.

HEAPS := $(addprefix $(PROGRAMS)/,heap heap-debug heap-static heap-static-executable heap-opaque)
RESILIENT := $(PROGRAMS)/resilient

test-programs: $(HEAPS) $(addprefix $(PROGRAMS)/heap-,static-stripped static-executable-stripped layouts cases)
bench-programs: $(PROGRAMS)/heap $(BUILD)/baseline/build/rcprobe

# The release that the benchmarks compare with, from this repository's history.
BASELINE := 4070113
$(BUILD)/baseline/build/rcprobe:
	@mkdir -p $(BUILD)/baseline
	git archive -o $(BUILD)/baseline/source.tar $(BASELINE)
	tar -xf $(BUILD)/baseline/source.tar -C $(BUILD)/baseline
	$(MAKE) -C $(BUILD)/baseline BUILD=build build/rcprobe

$(RESILIENT)/Resilient.o: tests/programs/heap/Resilient.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -wmo -parse-as-library -enable-library-evolution -module-name Resilient -static \
		-emit-module -emit-module-path $(@D)/Resilient.swiftmodule -c -o $@ $<

$(PROGRAMS)/heap-debug: HEAP_FLAGS = -D WITH_FOUNDATION
$(PROGRAMS)/heap-opaque: HEAP_FLAGS = -Onone -Xfrontend -disable-reflection-metadata

$(HEAPS): $(filter-out %/Resilient.swift,$(wildcard tests/programs/heap/*.swift)) \
	tests/programs/Support.swift $(RESILIENT)/Resilient.o
	$(SWIFTC) -wmo -module-name App -I $(RESILIENT) $(SWIFT_FLAGS) $(HEAP_FLAGS) -o $@ $^

$(PROGRAMS)/heap-layouts $(PROGRAMS)/heap-cases: $(PROGRAMS)/heap-%: tests/programs/heap/%.py \
	tests/programs/Support.swift
	@mkdir -p $@.source
	$(PYTHON) $< 1 > $@.source/main.swift
	$(SWIFTC) -Onone -wmo -module-name App -o $@ $@.source/main.swift tests/programs/Support.swift

HEAP_PRELOADS := $(PROGRAMS)/hold_copy.so $(PROGRAMS)/map_zero.so $(PROGRAMS)/map_files.so
test-programs: $(HEAP_PRELOADS)
$(HEAP_PRELOADS): $(PROGRAMS)/%.so: tests/programs/heap/%.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -shared -o $@ $<
