UNDISTURBED := $(addprefix $(PROGRAMS)/,blocking siblings storm)
test-programs: $(UNDISTURBED)

# C programs, with Swift's runtime so that there is something to trace.
$(UNDISTURBED): $(PROGRAMS)/%: tests/programs/%.c tests/programs/channels.h
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -o $@ $< -Wl,--no-as-needed $(SWIFT_CORE)
