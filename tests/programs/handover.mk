test-programs: $(PROGRAMS)/handover $(PROGRAMS)/workers

$(PROGRAMS)/handover $(PROGRAMS)/workers: $(PROGRAMS)/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fPIC -c -o $@.o $<
	$(SWIFTC) -o $@ $@.o
