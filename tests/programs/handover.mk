test-programs: $(PROGRAMS)/handover

$(PROGRAMS)/handover: tests/programs/handover.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fPIC -c -o $@.o $<
	$(SWIFTC) -o $@ $@.o
