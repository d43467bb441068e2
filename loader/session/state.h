/* A session's state, shared by its files. */
#pragma once

#include "engine/engine.h"
#include "session/find.h"
#include "session/holds.h"
#include "target/launch.h"

/* An image that we keep an eye on. It is counted once it has a runtime. */
struct watched {
	struct rc_image *image;
	size_t modules_examined;
	size_t modules_listed;
	bool counted;
	double cpu_seconds; /* when last added to the profile */
	struct rc_hooked hooked;
	/* For running targets. */
	bool is_worker;
	bool has_workers; /* even while it has no runtime itself */
	bool missed_loads;
	uint64_t children_faults; /* when it was first watched */
	double next_refresh;
	struct watched *prev;
	struct watched *next;
};

struct rc_session;

/* Where targets come from. */
struct source_ops {
	struct rc_error *(*start)(struct rc_session *session);
	/* Keeps up with the processes. False when there will be no more to count. */
	bool (*serve)(struct rc_session *session);
	/* A last look, before counting ends. */
	void (*settle)(struct rc_session *session);
	/* Counting has ended. Fails if nothing was traced. */
	struct rc_error *(*stop)(struct rc_session *session);
	int (*close)(struct rc_session *session);
};

extern const struct source_ops running_source;
extern const struct source_ops command_source;

struct rc_session {
	const struct rc_target_options *target;
	struct rc_engine_options options;
	struct rc_profile *profile;
	struct rc_engine *engine;
	const struct source_ops *source;
	void *source_state;
	struct watched *watched;
	struct rc_hooks *hooks; /* these two may be null */
	struct rc_holds *holds;
	char **announcements; /* not yet made */
	size_t announcement_count;
	struct rc_inherited inherited;
	int epoll_fd;
	int signal_fd;
	int interrupted; /* by this signal, or 0 */
	bool settled;
	bool stopped;
	bool busy;		 /* the source has more to do at once */
	bool suspension_asked;	 /* by job control, and not yet answered */
	bool terminal_signalled; /* which the whole foreground process group got too */
	double started;		 /* 0 before the first attach */
	double next_upkeep;
	double next_worker_search;
	double earliest_worker_search;
};

/* Sleeps until something happens or `seconds` pass, and notes any signals. */
void session_sleep(struct rc_session *session, double seconds);
void session_wake_on(const struct rc_session *session, int fd);

/* Takes over the image. */
struct watched *session_watch(struct rc_session *session, struct rc_image *image);
void session_unwatch(struct rc_session *session, struct watched *watched);

/* Attaches to any runtime in the modules that are new since the last call. */
RC_MUST_CHECK struct rc_error *session_examine(struct rc_session *session, struct watched *watched);
/* Says which running targets are now counted. It can wait until their workers are too. */
void session_announce(struct rc_session *session);
void session_start_clock(struct rc_session *session);
void session_account_cpu(struct rc_session *session, struct watched *watched);

/* Of those that an image has loaded since it was last examined. */
void session_warn_of_new_runtimes(struct rc_session *session, const struct watched *watched,
				  const char *effect);
/* The first step of session_examine: lets go of the modules that are no longer mapped. */
void session_note_unloads(struct rc_session *session, struct watched *watched);

/* For failures that cost one process of several: warns and frees. Takes null. */
void session_tolerate(struct rc_session *session, struct rc_error *error);

/* These do nothing unless an inventory is wanted. */
void session_take_inventory(struct rc_session *session, struct watched *watched);
void session_list_threads(struct rc_session *session, const struct watched *watched);
void session_note_thread(struct rc_session *session, pid_t pid, pid_t thread);
