CHURNS := $(addprefix $(PROGRAMS)/churn,-shared -static -jemalloc -beside-glibc -musl)
test-programs: $(CHURNS) $(PROGRAMS)/check-blocks

$(PROGRAMS)/churn-static: CHURN_FLAGS := -static
$(PROGRAMS)/churn-jemalloc: CHURN_FLAGS := -Wl,-u,mallctl -l:libjemalloc_pic.a -lm
$(PROGRAMS)/churn-beside-glibc: CHURN_FLAGS := -DBESIDE_GLIBC -l:libjemalloc_pic.a -lm
$(PROGRAMS)/churn-musl: CC := musl-gcc
$(CHURNS): tests/programs/allocators/churn.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -s -o $@ $< $(CHURN_FLAGS) -pthread

$(PROGRAMS)/check-blocks: $(BUILD)/plain/tests/programs/allocators/check.o \
	$(filter-out %/cli/main.o,$(SOURCES:%.c=$(BUILD)/plain/%.o)) $(STUBS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
