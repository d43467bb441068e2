# The assembler embeds the script, which the compiler's list of dependencies misses.
$(BUILD)/plain/loader/output/flamegraph.o $(BUILD)/sanitized/loader/output/flamegraph.o: loader/output/flamegraph.js

test-programs: $(PROGRAMS)/made-up $(PROGRAMS)/shop
bench-programs: $(PROGRAMS)/made-up

MADE_UP_SOURCES := tests/programs/made_up.c $(wildcard loader/base/*.c loader/model/*.c loader/output/*.c \
	loader/model/graph/*.c loader/analysis/history/*.c loader/output/history/*.c)
$(PROGRAMS)/made-up: $(MADE_UP_SOURCES:%.c=$(BUILD)/plain/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
