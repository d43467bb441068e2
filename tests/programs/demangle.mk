test-programs: $(PROGRAMS)/demangle

DEMANGLER := tests/programs/demangle.c loader/base/alloc.c loader/runtime/swift/reader.c \
	loader/runtime/swift/symbol_names.c loader/runtime/text.c \
	$(filter-out %/type_names.c,$(wildcard loader/runtime/swift/mangling/*.c))

$(PROGRAMS)/demangle: $(DEMANGLER:%.c=$(BUILD)/plain/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^
