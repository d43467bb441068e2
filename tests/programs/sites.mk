SITES := $(addprefix $(PROGRAMS)/sites,-bare -framed -debug -static)
test-programs: $(SITES)
bench-programs: $(PROGRAMS)/sites-framed

# Plain `swiftc -O` leaves out frame pointers; SwiftPM asks for them.
$(PROGRAMS)/sites-bare: SWIFT_FLAGS = -O
$(PROGRAMS)/sites-framed: SWIFT_FLAGS = -O -Xcc -fno-omit-frame-pointer

$(SITES): tests/programs/sites/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)

test-programs: $(PROGRAMS)/Pipeline

# SwiftPM runs `git status`, which under sudo would leave the checkout's index to root.
$(PROGRAMS)/Pipeline: export GIT_OPTIONAL_LOCKS = 0
$(PROGRAMS)/Pipeline: $(shell find tests/programs/pipeline -name '*.swift')
	$(SWIFT_BIN)/swift build -q -c release --package-path tests/programs/pipeline \
		--scratch-path $(BUILD)/pipeline
	cp $(BUILD)/pipeline/release/Pipeline $@

test-programs: $(addprefix $(PROGRAMS)/,reload libdeep.so libflat.so)

$(PROGRAMS)/reload: tests/programs/reload.c $(PROGRAMS)/libPlugin.so
	$(CC) $(HOST_FLAGS) -O2 -o $@ $< -Wl,--no-as-needed $(abspath $(word 2,$^))

# The same code at the same addresses: one is glue with a large frame, the other has a small one.
$(PROGRAMS)/libdeep.so: RELOADED = -DNAME=objectdestroy -DFRAME_BYTES=16000
$(PROGRAMS)/libflat.so: RELOADED = -DNAME=plainfunction -DFRAME_BYTES=400
$(PROGRAMS)/libdeep.so $(PROGRAMS)/libflat.so: tests/programs/reloaded.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O1 -fno-stack-clash-protection -fPIC -shared $(RELOADED) -o $@ $<
