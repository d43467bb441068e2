test-programs: $(PROGRAMS)/restless $(PROGRAMS)/check-snapshot $(PROGRAMS)/die_at.so

# It has a runtime, so that doctor accepts it.
$(PROGRAMS)/restless: tests/programs/snapshot/restless.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -o $@ $< -pthread -Wl,--no-as-needed -lgobject-2.0

$(PROGRAMS)/check-snapshot: $(BUILD)/plain/tests/programs/snapshot/check.o \
	$(filter-out %/cli/main.o,$(SOURCES:%.c=$(BUILD)/plain/%.o)) $(STUBS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=rc_threads_stayed_asleep -o $@ $^ $(LDLIBS)

$(PROGRAMS)/die_at.so: tests/programs/snapshot/die_at.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -shared -o $@ $<

bench-programs: $(PROGRAMS)/busy-cache
$(PROGRAMS)/busy-cache: tests/programs/snapshot/Cache.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -module-name App -o $@ $<
