#include <fcntl.h>
#include <locale.h>

#include "base/capabilities.h"
#include "cli/options.h"

/* Or an export would take the number of a closed stream, and get what is written to that. */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	struct rc_options options;

	reserve_standard_streams();
	rc_capabilities_allow_self_inspection();
	/* Only the character set: numbers in exports must not follow the locale. */
	setlocale(LC_CTYPE, "");
	rc_options_parse(argc, argv, &options);

	int status = options.command->run(&options);

	rc_options_destroy(&options);
	return status;
}
