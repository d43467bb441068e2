UNDISTURBED := $(addprefix $(PROGRAMS)/,blocking siblings storm)
test-programs: $(UNDISTURBED)

# C programs, with Swift's runtime so that there is something to trace.
$(PROGRAMS)/blocking: $(wildcard tests/programs/blocking/*)
$(PROGRAMS)/siblings: tests/programs/siblings.c
$(PROGRAMS)/storm: tests/programs/storm.c
$(UNDISTURBED):
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -o $@ $(filter %.c,$^) -Wl,--no-as-needed $(SWIFT_CORE)

test-programs: $(PROGRAMS)/stops
$(PROGRAMS)/stops: $(BUILD)/plain/tests/programs/stops.o \
	$(filter-out %/cli/main.o,$(SOURCES:%.c=$(BUILD)/plain/%.o)) $(STUBS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=ptrace -o $@ $^ $(LDLIBS)

test-programs: $(PROGRAMS)/slow_exits.so
$(PROGRAMS)/slow_exits.so: tests/programs/slow_exits.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -shared -o $@ $<
