#include "cli/command.h"

#include <string.h>

const char *const rc_flag_headings[RC_FLAG_GROUPS] = {
	[RC_GROUP_TARGET] = "Target:",	   [RC_GROUP_COUNTING] = "Counting:",
	[RC_GROUP_HISTORY] = "Histories:", [RC_GROUP_HEAP] = "Heaps:",
	[RC_GROUP_OUTPUT] = "Output:",	   [RC_GROUP_BUDGET] = "Budgets, which fail with status 3:",
	[RC_GROUP_GENERAL] = "General:",
};

const struct rc_flag rc_help_flag =
	RC_FLAG("help", 'h', NULL, RC_GROUP_GENERAL, .help = "Show the flags and examples");
const struct rc_flag rc_usage_flag =
	RC_FLAG("usage", 0, NULL, RC_GROUP_GENERAL, .help = "Show the flags in short");
const struct rc_flag rc_version_flag =
	RC_FLAG("version", 'V', NULL, RC_GROUP_GENERAL, .help = "Show the version");

static const struct rc_flag *export_flag(enum rc_format_id id)
{
	static struct rc_flag flags[RC_MAX_FORMATS];
	const struct rc_format *format = &rc_formats[id];

	flags[id] = (struct rc_flag){
		.name = format->flag,
		.letter = format->letter,
		.value = "FILE",
		.group = RC_GROUP_OUTPUT,
		.type = RC_FLAG_EXPORT,
		.offset = offsetof(struct rc_options, exports) + id * sizeof(const char *),
		.help = format->help,
		.parts = format->parts,
		.once = true,
	};
	return &flags[id];
}

const struct rc_flag **rc_command_flags(const struct rc_command *command)
{
	const struct rc_flag **flags = NULL;
	size_t count = 0;

	for (enum rc_flag_group group = 0; group < RC_GROUP_GENERAL; group++) {
		for (const struct rc_flag *const *flag = command->flags; flag && *flag; flag++)
			if ((*flag)->group == group)
				RC_PUSH(flags, count, *flag);
		for (size_t id = 0; group == RC_GROUP_OUTPUT && id < RC_MAX_FORMATS; id++)
			if (rc_formats[id].parts & command->parts)
				RC_PUSH(flags, count, export_flag(id));
	}
	RC_PUSH(flags, count, &rc_help_flag);
	RC_PUSH(flags, count, &rc_usage_flag);
	RC_PUSH(flags, count, &rc_version_flag);
	RC_PUSH(flags, count, NULL);
	return flags;
}

static const struct rc_flag *find_flag(const struct rc_command *command, const char *name)
{
	RC_AUTO_FREE const struct rc_flag **flags = rc_command_flags(command);
	size_t i = 0;

	while (flags[i] && strcmp(flags[i]->name, name) != 0)
		i++;
	return flags[i];
}

static const char *recordings_for(unsigned parts)
{
	switch (parts) {
	case RC_PART_COUNTS:
		return " on counts";
	case RC_PART_HEAP:
		return " on heaps";
	case RC_PART_HISTORY:
		return " on histories";
	default:
		return " on other recordings";
	}
}

struct rc_error *rc_command_check_flags(const struct rc_options *options, unsigned parts,
					const char *who)
{
	for (size_t i = 0; i < options->given_count; i++) {
		const char *name = options->given[i];
		const struct rc_flag *own = find_flag(options->command, name);
		RC_AUTO_FREE char *takers = NULL;

		if (own && (!own->parts || (own->parts & parts)))
			continue;
		for (const struct rc_command *const *other = options->commands; *other; other++)
			if (find_flag(*other, name))
				rc_append(&takers, "%s%s%s", takers ? ", " : "only ",
					  (*other)->name,
					  own && *other == options->command
						  ? recordings_for(own->parts)
						  : "");
		rc_append(&takers, " can take it");
		return rc_error_new(0, takers, "%s does not take --%s", who, name);
	}
	return NULL;
}
