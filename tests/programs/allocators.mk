CHURNS := $(addprefix $(PROGRAMS)/churn,-shared -static -jemalloc -beside-glibc -musl)
test-programs: $(CHURNS) $(PROGRAMS)/check-blocks

$(PROGRAMS)/churn-static: CHURN_FLAGS := -static
$(PROGRAMS)/churn-jemalloc: CHURN_FLAGS := -Wl,-u,mallctl -l:libjemalloc_pic.a -lm
$(PROGRAMS)/churn-beside-glibc: CHURN_FLAGS := -DBESIDE_GLIBC -l:libjemalloc_pic.a -lm
$(PROGRAMS)/churn-musl: CC := $(CROSS)gcc -specs $(BUILD)/musl.specs
# On arm64, libgcc's atomics need glibc.
$(PROGRAMS)/churn-musl: CHURN_FLAGS := $(if $(filter aarch64,$(ARCH)),-mno-outline-atomics)
$(PROGRAMS)/churn-musl: $(BUILD)/musl.specs
$(CHURNS): tests/programs/allocators/churn.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -s -o $@ $< $(CHURN_FLAGS) -pthread

# What musl-gcc gives to gcc, with the root's paths.
$(BUILD)/musl.specs: $(SYSROOT)/usr/lib/$(ARCH)-linux-musl/musl-gcc.specs
	@mkdir -p $(@D)
	sed 's|/usr/|$(SYSROOT)&|g' $< >$@

$(PROGRAMS)/check-blocks: $(BUILD)/plain/tests/programs/allocators/check.o \
	$(filter-out %/cli/main.o,$(SOURCES:%.c=$(BUILD)/plain/%.o)) $(STUBS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
