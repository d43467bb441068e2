#include "fuzz.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

static fuzz_target *chosen_target(void)
{
	static const struct {
		const char *name;
		fuzz_target *run;
	} targets[] = { { "counts", fuzz_recording },  { "heap", fuzz_recording },
			{ "history", fuzz_recording }, { "core", fuzz_core },
			{ "metadata", fuzz_metadata }, { "mangling", fuzz_mangling },
			{ "scanner", fuzz_scanner },   { "binary", fuzz_binary } };
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; name && i < RC_LENGTH(targets); i++)
		if (!strcmp(name, targets[i].name))
			return targets[i].run;
	fputs("Set FUZZ_TARGET to one of the targets in tests/fuzz/fuzz.c\n", stderr);
	exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static fuzz_target *target;

	target = target ?: chosen_target();
	target(data, size);
	return 0;
}

void fuzz_must(struct rc_error *error)
{
	if (!error)
		return;
	rc_error_report(error);
	abort();
}

FILE *fuzz_file(const char **path)
{
	static char name[32];
	static FILE *file;

	if (file)
		fclose(file);
	file = fdopen(memfd_create("input", MFD_CLOEXEC), "w");
	assert(file);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", fileno(file));
	*path = name;
	return file;
}
