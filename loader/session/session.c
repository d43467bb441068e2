#include "session/session.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <utlist.h>

#include "base/clock.h"
#include "session/state.h"
#include "target/process.h"

#define UPKEEP_SECONDS 0.05

void session_wake_on(const struct rc_session *session, int fd)
{
	epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN, .data.fd = fd });
}

static struct rc_error *take_over_signals(struct rc_session *session)
{
	struct rc_inherited *inherited = &session->inherited;
	struct sigaction on_hangup;
	sigset_t handled;

	sigemptyset(&handled);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGTERM);
	sigaddset(&handled, SIGQUIT);
	sigaddset(&handled, SIGCHLD);
	/* Stopping would leave the probes in, or a command waiting on us. */
	sigaddset(&handled, SIGTSTP);
	sigaddset(&handled, SIGTTIN);
	sigaddset(&handled, SIGTTOU);
	sigaction(SIGHUP, NULL, &on_hangup);
	if (on_hangup.sa_handler != SIG_IGN) /* as under nohup */
		sigaddset(&handled, SIGHUP);
	sigprocmask(SIG_BLOCK, &handled, &inherited->signal_mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited->on_child);
	/* A failed write is reported like any other error, and the other outputs go on. */
	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = SIG_IGN },
		  &inherited->on_broken_pipe);
	sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = SIG_IGN },
		  &inherited->on_file_too_big);

	session->signal_fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (session->signal_fd < 0 || session->epoll_fd < 0)
		return rc_error_new(errno, NULL, "cannot wait for signals");
	session_wake_on(session, session->signal_fd);
	return NULL;
}

/* Each process keeps its libraries open. */
static void allow_many_files(struct rc_inherited *inherited)
{
	getrlimit(RLIMIT_NOFILE, &inherited->open_files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ inherited->open_files.rlim_max,
						   inherited->open_files.rlim_max });
}

static struct rc_error *start(struct rc_session *session, const struct rc_engine_ops *engine,
			      const struct rc_engine_options *engine_options)
{
	pid_t pid = session->target->pid;
	struct rc_process_status status;

	RC_TRY(rc_proc_check());
	/* Before the engine, which would first ask for root. */
	if (pid && !rc_process_status(pid, &status))
		return rc_process_missing(pid);
	RC_TRY(take_over_signals(session));
	allow_many_files(&session->inherited);
	session->profile->engine = engine->name;
	RC_TRY(engine->open(engine_options, session->profile, &session->engine));
	session_wake_on(session, session->engine->wake_fd);
	return session->source->start(session);
}

struct rc_error *rc_session_open(const struct rc_target_options *target,
				 const struct rc_engine_ops *engine,
				 const struct rc_engine_options *engine_options,
				 struct rc_profile *profile, struct rc_session **result)
{
	struct rc_session *session = rc_calloc(1, sizeof(*session));

	session->target = target;
	session->options = *engine_options;
	session->profile = profile;
	session->source = target->command ? &command_source : &running_source;
	session->epoll_fd = session->signal_fd = -1;

	struct rc_error *error = start(session, engine, engine_options);

	if (error)
		rc_session_close(session);
	*result = error ? NULL : session;
	return error;
}

void session_sleep(struct rc_session *session, double seconds)
{
	struct epoll_event events[8];
	struct signalfd_siginfo signal;
	int timeout = session->busy || seconds <= 0 ? 0 : (int)ceil(seconds * 1000);

	if (session->holds)
		rc_holds_give_turn(session->holds);

	int count = epoll_wait(session->epoll_fd, events, RC_LENGTH(events), timeout);

	if (session->holds)
		rc_holds_take_turn(session->holds);
	for (int i = 0; i < count; i++)
		if (events[i].data.fd == session->engine->wake_fd)
			session->next_upkeep = 0;
	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGTTIN ||
		    signal.ssi_signo == SIGTTOU) {
			session->suspension_asked = true;
		} else if (signal.ssi_signo != SIGCHLD) {
			session->interrupted = (int)signal.ssi_signo;
			session->terminal_signalled = signal.ssi_code == SI_KERNEL;
		}
	}
}

static void update_duration(const struct rc_session *session)
{
	if (session->started)
		session->profile->duration = rc_now() - session->started;
}

static void account_all_cpu(struct rc_session *session)
{
	struct watched *watched;

	DL_FOREACH(session->watched, watched)
		session_account_cpu(session, watched);
}

bool rc_session_step(struct rc_session *session, double deadline)
{
	double until = session->next_upkeep;

	if (session->started)
		until = fmin(until, session->started + deadline);
	session_sleep(session, until - rc_now());

	bool more = !session->interrupted && session->source->serve(session);

	if (more && rc_now() >= session->next_upkeep) {
		account_all_cpu(session);
		session->engine->ops->sync(session->engine, RC_UPKEEP);
		session->next_upkeep = rc_now() + UPKEEP_SECONDS;
	}
	update_duration(session);
	return more && !session->engine->gave_up;
}

void rc_session_collect(struct rc_session *session)
{
	struct watched *watched;

	update_duration(session);
	account_all_cpu(session);
	session->engine->ops->sync(session->engine, RC_SYNC_COUNTS);
	DL_FOREACH(session->watched, watched)
		session_take_inventory(session, watched);
}

static void unwatch_all(struct rc_session *session)
{
	while (session->watched)
		session_unwatch(session, session->watched);
}

static void warn_of_missing_hooks(struct rc_session *session)
{
	struct rc_profile *profile = session->profile;

	for (size_t i = rc_runtime_count; session->started && i < rc_runtime_table_count; i++) {
		const struct rc_runtime_ops *ops = rc_runtimes[i];
		bool found = !ops->required || ops->hooks != rc_engine_hooks(&session->options);

		for (size_t j = 0; j < profile->runtime_count; j++)
			found |= !strcmp(profile->runtimes[j], ops->name);
		if (!found)
			rc_profile_warn_of_gap(
				profile, "found no functions of %s to patch, and %s needs them",
				ops->title, session->options.analysis->name);
	}
}

void rc_session_settle(struct rc_session *session)
{
	if (!session->settled)
		session->source->settle(session);
	session->settled = true;
}

struct rc_error *rc_session_stop(struct rc_session *session)
{
	if (session->watched)
		update_duration(session);
	account_all_cpu(session);
	rc_session_settle(session);
	session->engine->ops->stop(session->engine);
	session->stopped = true;
	unwatch_all(session);
	epoll_ctl(session->epoll_fd, EPOLL_CTL_DEL, session->engine->wake_fd, NULL);
	rc_profile_warn_of_losses(session->profile);
	warn_of_missing_hooks(session);
	return session->source->stop(session);
}

int rc_session_close(struct rc_session *session)
{
	if (session->holds)
		rc_holds_stop(session->holds);
	unwatch_all(session);

	int status = session->source->close(session);

	if (session->holds)
		rc_holds_free(session->holds);
	else
		rc_hooks_close(session->hooks);
	session_announce(session);
	if (session->engine)
		session->engine->ops->close(session->engine);
	rc_close_at(&session->epoll_fd);
	rc_close_at(&session->signal_fd);
	free(session);
	return status;
}

struct watched *session_watch(struct rc_session *session, struct rc_image *image)
{
	struct watched *watched = rc_calloc(1, sizeof(*watched));

	watched->image = image;
	DL_APPEND(session->watched, watched);
	if (!image->followed)
		session_wake_on(session, image->pidfd);
	return watched;
}

void session_unwatch(struct rc_session *session, struct watched *watched)
{
	session_account_cpu(session, watched);
	rc_hooks_remove(session->hooks, &watched->hooked);
	session->engine->ops->detach(session->engine, watched->image);
	/* The last look, or naming the last counts, may have found more libraries. */
	if (watched->counted && (!watched->hooked.sees_loads || watched->missed_loads))
		session_warn_of_new_runtimes(session, watched, "too near the end to be counted");
	session_note_unloads(session, watched);
	session_take_inventory(session, watched);
	session->profile->attached -= watched->counted;
	DL_DELETE(session->watched, watched);
	rc_image_close(watched->image);
	free(watched);
}
