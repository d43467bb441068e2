# Memory as newer versions of glibc and GNUstep Base lay it out.
test-programs: $(PROGRAMS)/glibc-shapes $(PROGRAMS)/observers

$(PROGRAMS)/glibc-shapes: tests/programs/glibc_shapes/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -wmo -module-name App -o $@ $^

# The rules for its objects are in runtimes.mk.
$(PROGRAMS)/observers: $(addprefix $(PROGRAMS)/runtimes/,main.o observers.o)
	$(CC) -rdynamic -o $@ $^ $(GNUSTEP_LIBS)
