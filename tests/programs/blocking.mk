UNDISTURBED := $(addprefix $(PROGRAMS)/,blocking siblings storm)
test-programs: $(UNDISTURBED)

# C programs, with Swift's runtime so that there is something to trace.
SWIFT_LIBRARIES = $(dir $(realpath $(SWIFT_BIN)/swiftc))../lib/swift/linux
$(UNDISTURBED): $(PROGRAMS)/%: tests/programs/%.c tests/programs/channels.h
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -o $@ $< -L$(SWIFT_LIBRARIES) -Wl,-rpath,$(SWIFT_LIBRARIES) \
		-Wl,--no-as-needed -lswiftCore
