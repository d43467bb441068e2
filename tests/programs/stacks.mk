test-programs: $(PROGRAMS)/stacks

$(PROGRAMS)/odd_stacks.o: tests/programs/stacks/odd_stacks.c tests/programs/stacks/odd_stacks.h
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fPIC -c -o $@ $<

$(PROGRAMS)/stacks: tests/programs/stacks/main.swift tests/programs/Support.swift $(PROGRAMS)/odd_stacks.o
	$(SWIFTC) -O -g -wmo -module-name App -Xcc -fno-omit-frame-pointer \
		-import-objc-header tests/programs/stacks/odd_stacks.h -o $@ $^
