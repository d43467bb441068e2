test-programs: $(addprefix $(PROGRAMS)/,history history-debug)
bench-programs: $(PROGRAMS)/history

$(PROGRAMS)/history $(PROGRAMS)/history-debug: tests/programs/history/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)

# The rules for their objects are in runtimes.mk.
test-programs: $(addprefix $(PROGRAMS)/history-,gobject objc)

$(PROGRAMS)/history-gobject: $(addprefix $(PROGRAMS)/runtimes/,main.o history_gobjects.o)
	$(CC) -rdynamic -o $@ $^ -lgobject-2.0 -lglib-2.0

$(PROGRAMS)/history-objc: $(addprefix $(PROGRAMS)/runtimes/,main.o history_objects.o)
	$(CC) -rdynamic -o $@ $^ $(GNUSTEP_LIBS)
