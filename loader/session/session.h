/* A live run: finds or starts the targets, keeps an engine attached to them, and sees it end. */
#pragma once

#include "engine/engine.h"
#include "session/find.h"

struct rc_session;

RC_MUST_CHECK struct rc_error *rc_session_open(const struct rc_target_options *target,
					       const struct rc_engine_ops *engine,
					       const struct rc_engine_options *engine_options,
					       struct rc_profile *profile,
					       struct rc_session **session);

/*
 * Waits a moment, never beyond `deadline` seconds of counting, and updates the profile's duration
 * and calls. Time runs from the first attach. False once the targets have ended or a signal has
 * come.
 */
bool rc_session_step(struct rc_session *session, double deadline);

/* Brings the counts of types up to date. */
void rc_session_collect(struct rc_session *session);

/* Counting goes on, but no process is held or added any more: another tracer may stop them. */
void rc_session_settle(struct rc_session *session);

/* Completes the profile, and asks a command that still runs to end. Fails if nothing was traced. */
RC_MUST_CHECK struct rc_error *rc_session_stop(struct rc_session *session);

/* Returns the exit status to pass on from the command, or 0. */
int rc_session_close(struct rc_session *session);
