# A dictionary with far more room than entries.

test-programs: $(PROGRAMS)/reserved

$(PROGRAMS)/reserved: tests/programs/reserved/main.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -module-name App -o $@ $<
