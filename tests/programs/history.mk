test-programs: $(addprefix $(PROGRAMS)/,history history-debug)
bench-programs: $(PROGRAMS)/history

$(PROGRAMS)/history $(PROGRAMS)/history-debug: tests/programs/history/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)

# The rules for their objects are in runtimes.mk.
test-programs: $(addprefix $(PROGRAMS)/history-,gobject gobject-framed objc)

$(PROGRAMS)/runtimes/throwing.o: tests/programs/runtimes/throwing.cc
	@mkdir -p $(@D)
	$(CXX) $(GLIB_FLAGS) -O2 -g -c -o $@ $<

$(PROGRAMS)/runtimes/framed_printf.o: HOST_FLAGS += -fno-omit-frame-pointer
$(PROGRAMS)/history-gobject-framed: $(PROGRAMS)/runtimes/framed_printf.o
$(PROGRAMS)/history-gobject $(PROGRAMS)/history-gobject-framed: \
	$(addprefix $(PROGRAMS)/runtimes/,main.o history_gobjects.o throwing.o)
	$(CC) -rdynamic -o $@ $^ -lgobject-2.0 -lglib-2.0 -lstdc++

$(PROGRAMS)/history-objc: $(addprefix $(PROGRAMS)/runtimes/,main.o history_objects.o)
	$(CC) -rdynamic -o $@ $^ $(GNUSTEP_LIBS)
