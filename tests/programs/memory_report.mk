# Programs whose memory is in blocks: a Swift service, and GObject and GStreamer scenarios.
test-programs: $(PROGRAMS)/cache-service $(PROGRAMS)/gobject-heap $(PROGRAMS)/gobject-heap-low
bench-programs: $(PROGRAMS)/cache-service

$(PROGRAMS)/cache-service: tests/programs/memory_report/main.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -g -module-name App -o $@ $^

# Without position independence, the heap lies below 4 GiB, where GHashTable shortens its pointers.
$(PROGRAMS)/gobject-heap-low: LINK = -no-pie
$(PROGRAMS)/gobject-heap $(PROGRAMS)/gobject-heap-low: tests/programs/memory_report/gobjects.c $(PROGRAMS)/runtimes/main.o
	$(CC) $(HOST_FLAGS) $(GLIB_FLAGS) -O2 -g -rdynamic $(LINK) -o $@ $^ -lgio-2.0 $(GSTREAMER_LIBS)
