/* A failure with its cause and its remedy. Functions return one, or null; a command prints it. */
#pragma once

struct rc_error {
	int code; /* an errno value, or 0 */
	char *message;
	char *remedy; /* may be null */
};

#define RC_MUST_CHECK __attribute__((warn_unused_result))

/* The text of a nonzero `code` is appended to the message. */
struct rc_error *rc_error_new(int code, const char *remedy, const char *format, ...)
	__attribute__((format(printf, 3, 4), returns_nonnull));
void rc_error_free(struct rc_error *error);

/* Prints the error on standard error, and frees it. */
void rc_error_report(struct rc_error *error);

#define RC_TRY(call)                                                                               \
	do {                                                                                       \
		struct rc_error *failure_ = (call);                                                \
		if (failure_)                                                                      \
			return failure_;                                                           \
	} while (0)

#define RC_REMEDY_UPROBE "use --engine uprobe"
