test-programs: $(PROGRAMS)/throttled.so

$(PROGRAMS)/throttled.so: tests/programs/throttled.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -shared -o $@ $<
