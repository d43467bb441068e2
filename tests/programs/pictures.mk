# The assembler embeds the script, which the compiler's list of dependencies misses.
$(BUILD)/plain/loader/output/flamegraph.o $(BUILD)/sanitized/loader/output/flamegraph.o: loader/output/flamegraph.js

test-programs: $(PROGRAMS)/made-up $(PROGRAMS)/shop
bench-programs: $(PROGRAMS)/made-up

$(PROGRAMS)/made-up: $(BUILD)/plain/tests/programs/made_up.o $(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
