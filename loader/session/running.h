/* What finding running targets, and keeping up with their changes, share. */
#pragma once

#include "session/state.h"

/* These start and stop the hooks. Without BPF there are none, and changes are found by looking. */
void changes_start(struct rc_session *session);
void changes_stop(struct rc_session *session);

/* Null if it is not watched. */
struct watched *changes_find(const struct rc_session *session, pid_t pid);
/* Whether it is watched, or held on its way to that. */
bool changes_have(const struct rc_session *session, pid_t pid);

/* Attaches to the runtimes in a newly watched image, and arranges to hear of its changes. */
RC_MUST_CHECK struct rc_error *changes_begin(struct rc_session *session, struct watched *watched);
/* Takes in the workers that the watched processes have now, at the start of their counting. */
void changes_add_workers(struct rc_session *session);
/* Deals with the changes that no hook saw. */
void changes_keep_up(struct rc_session *session);
