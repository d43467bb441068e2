SITES := $(addprefix $(PROGRAMS)/sites,-bare -framed -debug -static)
test-programs: $(SITES)
bench-programs: $(PROGRAMS)/sites-framed

# Plain `swiftc -O` leaves out frame pointers; SwiftPM asks for them.
$(PROGRAMS)/sites-bare: SWIFT_FLAGS = -O
$(PROGRAMS)/sites-framed: SWIFT_FLAGS = -O -Xcc -fno-omit-frame-pointer

$(SITES): tests/programs/sites/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)
