format-programs: $(PROGRAMS)/rewrite-32

$(PROGRAMS)/rewrite-32: tests/programs/rewrite.c $(wildcard loader/base/*.[ch]) \
		$(addprefix loader/model/,profile.c inventory.c measures.c stacks.c warnings.c) \
		$(wildcard loader/record/chunks*.[ch] loader/record/counts*.[ch])
	@mkdir -p $(@D)
	$(CC) -m32 $(HOST_FLAGS) -O1 -o $@ $(filter %.c,$^) -lz -lm
