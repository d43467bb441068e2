test-programs: $(addprefix $(PROGRAMS)/,history history-debug)
bench-programs: $(PROGRAMS)/history

$(PROGRAMS)/history $(PROGRAMS)/history-debug: tests/programs/history/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)
