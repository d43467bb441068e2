/* A command and its flags, as data. The parser, the help, man pages and completions read these. */
#pragma once

#include <stddef.h>

#include "cli/options.h"

/* The headings of the help, in order. */
enum rc_flag_group {
	RC_GROUP_TARGET,
	RC_GROUP_COUNTING,
	RC_GROUP_HISTORY,
	RC_GROUP_HEAP,
	RC_GROUP_OUTPUT,
	RC_GROUP_BUDGET,
	RC_GROUP_GENERAL,
	RC_FLAG_GROUPS,
};

enum rc_flag_type {
	RC_FLAG_CUSTOM,
	RC_FLAG_SWITCH,
	RC_FLAG_TEXT,
	RC_FLAG_DURATION,
	RC_FLAG_LIMIT,
	RC_FLAG_AMOUNT,
	RC_FLAG_EXPORT,
};

/*
 * Commands may word a flag differently, but flags of one name must be parsed alike: they may come
 * before the command's name.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that tables read best */
struct rc_flag {
	const char *name;
	int letter;
	const char *value; /* its name in the help; null if it takes none */
	enum rc_flag_group group;
	/* Returns null, or what is wrong and how to mend it. Null after RC_STORE. */
	const char *(*parse)(struct rc_options *options, const char *value);
	enum rc_flag_type type;
	size_t offset;
	const char *help;
	const char *choices; /* for completion, with spaces between; may be null */
	unsigned parts;	     /* that a recording needs for the flag to apply; 0 for any */
	bool once;	     /* as silently taking the last would lose a process or a file */
};

/* In place of `parse`: the value goes to that member of rc_options, and is read as its type. */
#define RC_STORE(member)                                                                           \
	.type = _Generic(((struct rc_options *)0)->member,                                         \
		bool: RC_FLAG_SWITCH,                                                              \
		const char *: RC_FLAG_TEXT,                                                        \
		double: RC_FLAG_DURATION,                                                          \
		uint32_t: RC_FLAG_LIMIT,                                                           \
		uint64_t: RC_FLAG_AMOUNT),                                                         \
	.offset = offsetof(struct rc_options, member)

/* In plain braces, clang-format would give each member a line. */
#define RC_FLAG(...)                                                                               \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}
#define RC_FLAG_LIST(...) ((const struct rc_flag *const[]){ __VA_ARGS__, NULL })

/* What the words that are no flags mean. */
enum rc_operands {
	RC_NO_OPERANDS,
	RC_PROGRAM, /* after -- */
	RC_RECORDINGS,
};

#define RC_MAX_EXAMPLES 3

struct rc_command {
	const char *name;
	const char *summary;	 /* up to 66 characters */
	const char *usage;	 /* what follows the name and the flags; a line for each form */
	const char *description; /* a line for each paragraph, in which `this` is a literal */
	struct rc_example {
		const char *line;
		const char *purpose;
	} examples[RC_MAX_EXAMPLES];

	const struct rc_flag *const *flags; /* without the exports and the general ones */
	unsigned parts;			    /* it takes the export formats that show one of these */
	enum rc_operands operands;
	const char *word_remedy;  /* for an unexpected word; may be null */
	const char *report_flags; /* that make `report` do as this command does; may be null */

	/* Refuses flags that do not go together, and fills in what they imply. */
	struct rc_error *(*check)(struct rc_options *options);
	int (*run)(const struct rc_options *options); /* returns the exit status */
};

extern const char *const rc_flag_headings[RC_FLAG_GROUPS];
extern const struct rc_flag rc_help_flag, rc_usage_flag, rc_version_flag;

/* All of its flags, in the order of their groups, and then null. The caller frees the list. */
const struct rc_flag **rc_command_flags(const struct rc_command *command);

/* Fails if a flag was given that the command lacks, or that applies to none of `parts`. */
RC_MUST_CHECK struct rc_error *rc_command_check_flags(const struct rc_options *options,
						      unsigned parts, const char *who);
