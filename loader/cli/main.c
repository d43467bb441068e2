#include <fcntl.h>
#include <locale.h>
#include <poll.h>

#include "base/capabilities.h"
#include "cli/parse.h"

/* Otherwise an export could get the descriptor of a closed stream, and what is sent there. */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

/* Whoever closed standard error wanted none, and a terminal that has hung up has no reader. */
static bool lost_messages(void)
{
	struct pollfd messages = { .fd = STDERR_FILENO };

	return ferror(stderr) && (fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY &&
	       !(poll(&messages, 1, 0) > 0 && (messages.revents & POLLHUP));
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
	return status ?: lost_messages() ? RC_FAILURE : RC_SUCCESS;
}
