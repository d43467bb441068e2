#include "base/log.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/text.h"

#define DEFAULT_COLUMNS 80

/* Spaces erase the line, so that it needs no escape sequence and works on any terminal. */
static int progress_width;

int rc_terminal_columns(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size))
		return 0;
	return size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

void rc_progress_clear(void)
{
	if (progress_width)
		fprintf(stderr, "\r%*s\r", progress_width, "");
	progress_width = 0;
}

void rc_progress(const char *line)
{
	int room = rc_terminal_columns(stderr) - 1;
	int length = (int)strlen(line);

	/* A terminal that Ctrl-S has stopped must not stop the run. */
	if (room <= 0 ||
	    poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) <= 0)
		return;
	if (length > progress_width)
		progress_width = length;
	if (progress_width > room)
		progress_width = room;
	fprintf(stderr, "\r%-*.*s", progress_width, room, line);
}

void rc_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *raw = rc_vformat(format, arguments);
	va_end(arguments);

	RC_AUTO_FREE char *line = rc_text_printable(raw);

	rc_progress_clear();
	fprintf(stderr, "%s\n", line);
}
