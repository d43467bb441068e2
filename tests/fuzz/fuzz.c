#include "fuzz.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

const struct fuzzer *fuzz_chosen(void)
{
	static const struct fuzzer fuzzers[] = {
		{ "counts", fuzz_recording, false },	  { "heap", fuzz_recording, false },
		{ "history", fuzz_recording, false },	  { "core", fuzz_core, true },
		{ "binary", fuzz_binary, true },	  { "metadata", fuzz_metadata, false },
		{ "mangling", fuzz_mangling, false },	  { "scanner", fuzz_scanner, false },
		{ "allocators", fuzz_allocators, false },
	};
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; name && i < RC_LENGTH(fuzzers); i++)
		if (!strcmp(name, fuzzers[i].name))
			return &fuzzers[i];
	fputs("Set FUZZ_TARGET to one of the targets in tests/fuzz/fuzz.c\n", stderr);
	exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_chosen()->run(data, size);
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
