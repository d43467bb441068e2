/*
 * fuzz-replay FILE...                    runs FUZZ_TARGET on each, without libFuzzer
 * fuzz-replay --seed DIRECTORY COMMAND   writes seeds for the metadata target
 */
#include <string.h>
#include <sys/stat.h>

#include "fuzz.h"

static void replay(const char *path)
{
	RC_AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct stat status;

	if (!file || fstat(fileno(file), &status)) {
		perror(path);
		exit(2);
	}

	RC_AUTO_FREE uint8_t *data = rc_calloc(status.st_size, 1);

	fprintf(stderr, "Replaying %s\n", path);
	LLVMFuzzerTestOneInput(data, fread(data, 1, status.st_size, file));
}

int main(int argc, char **argv)
{
	if (argc > 3 && !strcmp(argv[1], "--seed"))
		fuzz_seed_metadata(argv[2], argv + 3);
	else
		for (int i = 1; i < argc; i++)
			replay(argv[i]);
	return 0;
}
