# Programs with plain blocks, held and lost.

test-programs: $(PROGRAMS)/lost-blocks $(PROGRAMS)/lost-objects
bench-programs: $(PROGRAMS)/lost-blocks

$(PROGRAMS)/lost-blocks: tests/programs/lost/blocks.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -pthread -o $@ $<

$(PROGRAMS)/lost-objects: tests/programs/lost/main.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -module-name App -o $@ $<
