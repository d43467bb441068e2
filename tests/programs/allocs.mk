ALLOCS := $(addprefix $(PROGRAMS)/,blocks blocks-static blocks-jemalloc-stripped buffers \
	buffers-debug buffers-no-lines)
test-programs: $(ALLOCS)

$(PROGRAMS)/operators.o: tests/programs/allocs/operators.cc tests/programs/allocs/operators.h
	@mkdir -p $(@D)
	$(CXX) -O1 -g -fno-builtin -c -o $@ $<

$(PROGRAMS)/jump.o: tests/programs/allocs/jump.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -c -o $@ $<

$(PROGRAMS)/blocks-static: $(PROGRAMS)/jump.o
$(PROGRAMS)/blocks $(PROGRAMS)/blocks-static: tests/programs/allocs/blocks.c $(PROGRAMS)/operators.o
	$(CC) $(HOST_FLAGS) -O1 -g -fno-builtin -fno-inline $(if $(filter %-static,$@),-static) -o $@ $^ -lstdc++

$(PROGRAMS)/buffers $(PROGRAMS)/buffers-debug: tests/programs/allocs/main.swift $(SUPPORT)
	$(SWIFT_PROGRAM) -g -wmo -module-name App $(SWIFT_FLAGS)

$(PROGRAMS)/blocks-jemalloc: tests/programs/allocs/blocks.c $(PROGRAMS)/operators.o
	$(CC) $(HOST_FLAGS) -O1 -fno-builtin -o $@ $^ -l:libjemalloc_pic.a -lstdc++ -lm

$(PROGRAMS)/buffers-no-lines: $(PROGRAMS)/buffers
	$(CROSS)strip --strip-debug -o $@ $<
