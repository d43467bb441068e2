#include "output/top/terminal.h"

#include <curses.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/alloc.h"
#include "base/log.h"

/* Included last, as it defines common words as macros. */
#include <term.h>

#define ESCAPE_MILLISECONDS 25
#define REDRAW_KEY ('l' & 0x1f)
#define REMEDY_PLAIN "for plain text at intervals, use `rcprobe -i 1` with the same target"

struct rc_error *rc_terminal_check(void)
{
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return rc_error_new(0, REMEDY_PLAIN,
				    "top needs a terminal, and standard %s is not one",
				    isatty(STDOUT_FILENO) ? "input" : "output");

	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	if (foreground > 0 && foreground != getpgrp())
		return rc_error_new(0, "run it in the foreground; " REMEDY_PLAIN,
				    "top needs a terminal, and it is in the background");

	bool known = setupterm(NULL, STDOUT_FILENO, &status) == OK;
	bool capable = known && cursor_address;

	if (known)
		del_curterm(cur_term);
	if (!capable)
		return rc_error_new(0, "try TERM=xterm; " REMEDY_PLAIN,
				    "top cannot draw on a terminal of type '%s'",
				    getenv("TERM") ?: "");
	return NULL;
}

/* Ctrl-Z and Ctrl-\ would leave the terminal as it is now, and Ctrl-S would stall the run. */
static void disable_stopping_keys(void)
{
	struct termios mode;

	if (tcgetattr(STDOUT_FILENO, &mode))
		return;
	mode.c_cc[VSUSP] = mode.c_cc[VQUIT] = _POSIX_VDISABLE;
	mode.c_iflag &= ~IXON;
	tcsetattr(STDOUT_FILENO, TCSANOW, &mode);
	def_prog_mode();
}

void rc_terminal_take(struct rc_terminal *terminal)
{
	rc_log_hold();
	terminal->screen = rc_allocated(newterm(NULL, stdout, stdin));
	/* Curses' handler would interrupt the engines' system calls, so the size is polled. */
	signal(SIGWINCH, SIG_DFL);
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_MILLISECONDS);
	curs_set(0);
	disable_stopping_keys();
}

void rc_terminal_restore(struct rc_terminal *terminal)
{
	if (!terminal->screen)
		return;
	endwin();
	delscreen(terminal->screen);
	terminal->screen = NULL;
	rc_log_release();
}

int rc_terminal_key(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && is_term_resized(size.ws_row, size.ws_col)) {
		resize_term(size.ws_row, size.ws_col);
		clearok(curscr, TRUE);
		return KEY_RESIZE;
	}

	int key = getch();

	if (key == REDRAW_KEY)
		clearok(curscr, TRUE);
	return key == ERR ? RC_NO_KEY : key;
}
