/* What following a command's processes, and watching the libraries that they load, share. */
#pragma once

#include "session/follower.h"
#include "session/state.h"

/* A wanted process of the command, until it execs or exits. */
struct member {
	pid_t pid;
	struct watched *watched;
	int stops;	 /* since its exec */
	int quiet_stops; /* since it last mapped code */
	bool is_dynamic;
	UT_hash_handle hh;
};

struct command {
	struct rc_session *session;
	struct rc_follower *follower;
	struct member *members;
	bool hooks_tried;
	double next_late_look;
	double idle_notice; /* when to say that nothing is traced yet, or 0 */
};

static inline struct member *find_member(const struct command *command, pid_t pid)
{
	struct member *member;

	HASH_FIND_INT(command->members, &pid, member);
	return member;
}

/* Null once counting has stopped. */
static inline struct watched *find_watched(const struct command *command, pid_t pid)
{
	const struct member *member = find_member(command, pid);

	return member && !command->session->stopped ? member->watched : NULL;
}

/* Attaches to the runtimes that the member's new image has, and arranges to see more come. */
void loads_begin(struct rc_session *session, struct member *member);

/* For struct rc_observer_ops. The context is the command. */
void loads_on_held(void *context, pid_t pid, pid_t thread);
bool loads_are_watched(void *context, pid_t pid);
void loads_on_mapped_code(void *context, pid_t pid, pid_t thread);

/* For a process that nothing holds when it loads a library; and for all of them. */
void loads_look_late(const struct command *command, pid_t pid);
void loads_look_at_all(struct rc_session *session);
