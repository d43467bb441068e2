/* Usage: reload LIBRARY... Loads each, calls its `work`, and unloads it. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		if (!library)
			return 1;
		((void (*)(void))dlsym(library, "work"))();
		dlclose(library);
	}
	return 0;
}
