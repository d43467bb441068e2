SUSPECTS := $(PROGRAMS)/suspects
test-programs: $(SUSPECTS) $(addprefix $(SUSPECTS)-,debug gobject objc)

$(SUSPECTS) $(SUSPECTS)-debug: tests/programs/suspects/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -g -wmo -module-name App $(SWIFT_FLAGS) -o $@ $^

$(SUSPECTS)-gobject: tests/programs/suspects/gobjects.c $(PROGRAMS)/runtimes/main.o
	$(CC) $(HOST_FLAGS) $(GLIB_FLAGS) -O2 -g -fno-optimize-sibling-calls -rdynamic -o $@ $^ \
		-lgio-2.0 $(GSTREAMER_LIBS)

$(SUSPECTS)-objc: tests/programs/suspects/objects.m $(PROGRAMS)/runtimes/main.o
	$(OBJC) -std=gnu11 -Wall -Werror -O2 -g -fno-optimize-sibling-calls -rdynamic -o $@ $^ $(GNUSTEP_LIBS)
