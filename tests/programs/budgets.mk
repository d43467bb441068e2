test-programs: $(PROGRAMS)/budgets

$(PROGRAMS)/budgets: tests/programs/budgets/main.swift tests/programs/Support.swift
	@mkdir -p $(@D)
	$(SWIFTC) -O -wmo -module-name App -o $@ $^
