# The target of `tasks`. tests.mk gives each suffix its flags.

TASKS := $(addprefix $(PROGRAMS)/,tasks tasks-static)

test-programs: $(TASKS) $(PROGRAMS)/tasks-static-stripped
bench-programs: $(PROGRAMS)/tasks

$(TASKS): $(wildcard tests/programs/tasks/*.swift) tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -wmo -module-name App -g $(SWIFT_FLAGS) -emit-executable \
		-emit-module-path $@.swiftmodule -o $@ $^
