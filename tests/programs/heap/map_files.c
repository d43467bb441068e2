/* Preloaded into a target: maps the files in MAP_FILES as data, as a symbolizer would. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((constructor)) static void map_files(void)
{
	char *paths = getenv("MAP_FILES");

	for (const char *path; (path = strsep(&paths, ":"));) {
		int file = open(path, O_RDONLY | O_CLOEXEC);

		if (file < 0 || mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file,
				     0) == MAP_FAILED)
			abort();
		close(file);
	}
}
