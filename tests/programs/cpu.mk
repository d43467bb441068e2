test-programs: $(PROGRAMS)/cpu

$(PROGRAMS)/cpu: tests/programs/cpu/main.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -g -swift-version 5 -module-name App -o $@ $<
