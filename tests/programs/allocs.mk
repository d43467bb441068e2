ALLOCS := $(addprefix $(PROGRAMS)/,blocks blocks-static buffers buffers-debug)
test-programs: $(ALLOCS)

$(PROGRAMS)/operators.o: tests/programs/allocs/operators.cc tests/programs/allocs/operators.h
	@mkdir -p $(@D)
	$(CXX) -O1 -g -fno-builtin -c -o $@ $<

$(PROGRAMS)/blocks $(PROGRAMS)/blocks-static: tests/programs/allocs/blocks.c $(PROGRAMS)/operators.o
	$(CC) $(HOST_FLAGS) -O1 -g -fno-builtin -fno-inline $(if $(filter %-static,$@),-static) -o $@ $^ -lstdc++

$(PROGRAMS)/buffers $(PROGRAMS)/buffers-debug: tests/programs/allocs/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)
