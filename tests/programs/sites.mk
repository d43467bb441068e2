SITES := $(addprefix $(PROGRAMS)/sites,-bare -framed -debug -static)
test-programs: $(SITES)
bench-programs: $(PROGRAMS)/sites-framed

# Plain `swiftc -O` leaves out frame pointers; SwiftPM asks for them.
$(PROGRAMS)/sites-bare: SWIFT_FLAGS = -O
$(PROGRAMS)/sites-framed: SWIFT_FLAGS = -O -Xcc -fno-omit-frame-pointer

$(SITES): tests/programs/sites/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)

test-programs: $(PROGRAMS)/Pipeline

$(PROGRAMS)/Pipeline: $(shell find tests/programs/pipeline -name '*.swift')
	$(SWIFT_BIN)/swift build -q -c release --package-path tests/programs/pipeline \
		--scratch-path $(BUILD)/pipeline
	cp $(BUILD)/pipeline/release/Pipeline $@
