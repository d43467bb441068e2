test-programs: $(PROGRAMS)/locked

$(PROGRAMS)/locked: tests/programs/locked.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -o $@ $< $(SWIFT_CORE)
