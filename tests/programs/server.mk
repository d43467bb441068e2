bench-programs: $(PROGRAMS)/server

$(PROGRAMS)/server: tests/programs/server/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -g -wmo -module-name App -Xcc -fno-omit-frame-pointer -o $@ $^
