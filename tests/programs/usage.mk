test-programs: $(PROGRAMS)/bad_program.so

$(PROGRAMS)/bad_program.so: tests/programs/bad_program.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -fPIC -shared -o $@ $<
