# Loops that wait with an object in a register.

test-programs: $(PROGRAMS)/loops

$(PROGRAMS)/loops: tests/programs/loops/main.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -module-name App -o $@ $<
