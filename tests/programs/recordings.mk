format-programs: $(PROGRAMS)/rewrite-32

# Debian's gcc-multilib cannot be installed beside the compiler for arm64.
$(PROGRAMS)/rewrite-32: tests/programs/rewrite.c $(wildcard loader/base/*.[ch]) \
		$(addprefix loader/model/,profile.c inventory.c measures.c stacks.c warnings.c) \
		$(wildcard loader/record/chunks*.[ch] loader/record/counts*.[ch])
	@mkdir -p $(@D)
	i686-linux-gnu-gcc -static $(HOST_FLAGS) -O1 -o $@ $(filter %.c,$^) /usr/lib32/libz.a -lm
