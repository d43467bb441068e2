test-programs: $(PROGRAMS)/hostile

$(PROGRAMS)/hostile: tests/programs/hostile/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -Onone -g -wmo -module-name Zzzz -o $@ $^
