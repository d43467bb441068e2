# What Dispatch, Foundation, XCTest and unsafe pointers hold. The static build has no Foundation.

LIBRARIES := $(PROGRAMS)/libraries $(PROGRAMS)/libraries-static

test-programs: $(PROGRAMS)/libraries $(PROGRAMS)/libraries-static-stripped

$(PROGRAMS)/libraries: LIBRARIES_FLAGS = -gline-tables-only -D WITH_FOUNDATION

$(LIBRARIES): $(wildcard tests/programs/libraries/*.swift)
	@mkdir -p $(@D)
	$(SWIFTC) -wmo -module-name App $(SWIFT_FLAGS) $(LIBRARIES_FLAGS) -o $@ $^
