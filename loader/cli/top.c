/* `rcprobe top`: a count whose display is a live table. */
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/count.h"
#include "cli/flags.h"
#include "output/top/screen.h"
#include "output/top/terminal.h"

#define DEFAULT_INTERVAL_SECONDS 1.0
#define FIRST_TICK_SECONDS 0.25
/* Ticks take at most one part in this many of our time. */
#define TICK_DUTY 5
/* A session that follows a command can step thousands of times a second. */
#define LOOK_SECONDS 0.02
/* So that a long paste cannot keep the session waiting. */
#define KEYS_AT_ONCE 64

struct top {
	struct rc_display base;
	const struct rc_view_options *view;
	struct rc_terminal terminal;
	struct rc_top_state state;
	bool unicode;
	bool stale; /* the screen is behind the state */
	double interval;
	double next_tick;
	double next_look;
	size_t messages_shown;
};

static void tick(struct top *top, struct rc_session *session, const struct rc_profile *profile)
{
	double start = rc_now();
	struct rc_view view;

	rc_session_collect(session);
	rc_view_build(&view, profile, top->view, RC_WHOLE_RUN);
	rc_top_tick(&top->state, &view);
	rc_view_destroy(&view);
	top->next_tick = profile->duration + fmax(top->interval, TICK_DUTY * (rc_now() - start));
}

/* A terminal that has stalled must not stall the run, and keep the probes in. */
static void redraw(struct top *top)
{
	char *const *messages;
	size_t message_count = rc_log_held(&messages);

	if ((!top->stale && message_count == top->messages_shown) || !rc_is_writable_now(stdout))
		return;
	rc_screen_draw(&top->state, top->unicode);
	top->messages_shown = message_count;
	top->stale = false;
}

static bool step(struct rc_display *display, struct rc_session *session,
		 const struct rc_profile *profile)
{
	struct top *top = (struct top *)display;
	int key;

	if (profile->duration < top->next_look)
		return true;
	top->next_look = profile->duration + LOOK_SECONDS;
	if (!top->terminal.screen) {
		rc_top_init(&top->state, profile, top->view->sort);
		rc_terminal_take(&top->terminal);
		top->stale = true;
	}
	for (int i = 0; i < KEYS_AT_ONCE && (key = rc_terminal_key()) != RC_NO_KEY; i++) {
		if (!rc_top_press(&top->state, key))
			return false;
		top->stale = true;
	}
	if (!top->state.paused && profile->duration >= top->next_tick) {
		tick(top, session, profile);
		top->stale = true;
	}
	redraw(top);
	return true;
}

static void end(struct rc_display *display)
{
	struct top *top = (struct top *)display;

	rc_terminal_restore(&top->terminal);
	rc_top_destroy(&top->state);
}

static int run_top(const struct rc_options *options)
{
	double interval = options->interval ?: DEFAULT_INTERVAL_SECONDS;
	struct rc_options run = *options;
	struct rc_transcript transcript = { 0 };
	struct top top = {
		.base = { step, end, options->target.command ? &transcript : NULL },
		.view = &options->view,
		.unicode = rc_style_detect(0, RC_DETECT_WIDTH).unicode,
		.interval = interval,
		.next_tick = fmin(interval, FIRST_TICK_SECONDS),
	};

	if (rc_status_of(rc_terminal_check(), RC_FAILURE) ||
	    (run.target.command && rc_status_of(rc_transcript_open(&transcript), RC_FAILURE)))
		return RC_FAILURE;
	run.interval = 0;

	int status = rc_count_with(&run, &top.base);

	rc_transcript_close(&transcript);
	return status;
}

/* Any row can be opened to see its sites. */
static struct rc_error *check(struct rc_options *options)
{
	RC_TRY(rc_count_check(options));
	options->engine_options.depth = options->engine_options.depth ?: RC_SITES;
	return NULL;
}

static const struct rc_flag interval_flag =
	RC_FLAG(RC_INTERVAL_FLAG, .help = "How often to redraw (default 1s)");

const struct rc_command rc_top_command = {
	.name = "top",
	.summary = "show the busiest types, live",
	.usage = RC_TARGET_USAGE,
	.description =
		"Show the busiest types in a live table, and the lines behind each. Press `?` for "
		"the keys, and `q` to quit. The whole run's report and exports follow.",
	.examples = {
		{ "sudo rcprobe top -p 1234", "Watch a running process." },
		{ "sudo rcprobe top --exe server --sort allocs -o run.rcp",
		  "Rank by allocations, and keep a recording." },
	},
	.flags = RC_FLAG_LIST(RC_RUN_FLAGS, &interval_flag, &rc_engine_flag, &rc_sort_flag,
			      &rc_type_flag, &rc_metric_types_flag),
	.parts = RC_PART_COUNTS,
	.operands = RC_PROGRAM,
	.check = check,
	.run = run_top,
};
