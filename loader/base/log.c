#include "base/log.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/text.h"

#define DEFAULT_COLUMNS 80

/* Spaces erase the line, so that it needs no escape sequence and works on any terminal. */
static int progress_width;

static struct {
	bool holding;
	char **lines;
	size_t count;
} held;

int rc_terminal_columns(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size))
		return 0;
	return size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

bool rc_is_writable_now(FILE *stream)
{
	return poll(&(struct pollfd){ .fd = fileno(stream), .events = POLLOUT }, 1, 0) > 0;
}

void rc_progress_clear(void)
{
	if (progress_width)
		fprintf(stderr, "\r%*s\r", progress_width, "");
	progress_width = 0;
}

void rc_progress(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *line = rc_vformat(format, arguments);
	va_end(arguments);

	int width = rc_terminal_columns(stderr) - 1;
	int length = (int)strlen(line);

	/* A terminal that Ctrl-S has stopped must not stop the run. */
	if (held.holding || width <= 0 || !rc_is_writable_now(stderr))
		return;
	if (length > progress_width)
		progress_width = length;
	if (progress_width > width)
		progress_width = width;
	fprintf(stderr, "\r%-*.*s", progress_width, width, line);
}

void rc_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	RC_AUTO_FREE char *raw = rc_vformat(format, arguments);
	va_end(arguments);

	RC_AUTO_FREE char *line = rc_text_printable(raw);

	rc_progress_clear();
	if (held.holding)
		RC_PUSH(held.lines, held.count, rc_strdup(line));
	else
		fprintf(stderr, "%s\n", line);
}

void rc_log_hold(void)
{
	rc_progress_clear();
	held.holding = true;
}

size_t rc_log_held(char *const **lines)
{
	*lines = held.lines;
	return held.count;
}

void rc_log_release(void)
{
	for (size_t i = 0; i < held.count; i++) {
		fprintf(stderr, "%s\n", held.lines[i]);
		free(held.lines[i]);
	}
	free(held.lines);
	memset(&held, 0, sizeof(held));
}
