/* Preloaded: holds a program when its libraries are mapped and none of them has run. */
#include <unistd.h>

__attribute__((constructor)) static void hold(void)
{
	static const char message[] = "mapped\n";
	char byte;

	if (write(STDOUT_FILENO, message, sizeof(message) - 1) < 0 ||
	    read(STDIN_FILENO, &byte, 1) < 0)
		_exit(1);
}
