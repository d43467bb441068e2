#include "cli/overwrite.h"

#include <elf.h>
#include <fcntl.h>
#include <paths.h>
#include <string.h>

#include "record/chunks.h"
#include "target/process.h"

#define REMEDY "give the output a file of its own"

static bool is_at(const struct stat *file, int directory, const char *path)
{
	struct stat other;

	return !fstatat(directory, path, &other, AT_EMPTY_PATH) && rc_same_file(file, &other);
}

static bool is_input(const struct rc_options *options, const struct stat *file)
{
	bool reads_stdin = options->target.command;

	for (size_t i = 0; i < options->file_count; i++) {
		if (!strcmp(options->files[i], "-"))
			reads_stdin = true;
		else if (is_at(file, AT_FDCWD, options->files[i]))
			return true;
	}
	return (reads_stdin && is_at(file, STDIN_FILENO, "")) ||
	       (options->heap.core && is_at(file, AT_FDCWD, options->heap.core));
}

/* A script needs no #! line: the shell runs it, or it is an interpreter's argument. */
static bool is_in_command(char *const *command, const struct stat *file)
{
	RC_AUTO_FREE char *directories = rc_strdup(getenv("PATH") ?: _PATH_DEFPATH);

	for (char *rest = directories; rest && !strchr(command[0], '/');) {
		const char *directory = strsep(&rest, ":");
		RC_AUTO_FREE char *path =
			rc_format("%s/%s", *directory ? directory : ".", command[0]);

		if (is_at(file, AT_FDCWD, path))
			return true;
	}
	for (char *const *word = command + !strchr(command[0], '/'); *word; word++)
		if (is_at(file, AT_FDCWD, *word))
			return true;
	return false;
}

/* Its first argument that is no flag. Later ones may be ours, as on the command line of sudo. */
static bool is_script_of(pid_t pid, const struct stat *file)
{
	RC_AUTO_CLOSE int directory = rc_process_open(pid, "cwd", O_PATH);
	int fd = rc_process_open(pid, "cmdline", O_RDONLY);
	RC_AUTO_FCLOSE FILE *words = fd < 0 ? NULL : rc_allocated(fdopen(fd, "r"));
	RC_AUTO_FREE char *word = NULL;
	size_t capacity = 0;

	for (size_t i = 0; words && getdelim(&word, &capacity, '\0', words) > 0; i++)
		if (i && *word != '-')
			return is_at(file, directory, word);
	return false;
}

static bool is_named_by_running(const struct rc_target_options *target, const struct stat *file)
{
	RC_AUTO_FREE pid_t *pids = NULL;
	size_t count = target->exe && !target->command ? rc_process_list(target->pid, &pids) : 0;

	for (size_t i = 0; i < count; i++)
		if (rc_process_matches(pids[i], target->exe) && is_script_of(pids[i], file))
			return true;
	return target->pid && is_script_of(target->pid, file);
}

/* Its first bytes, padded with zeros. Only a regular file is opened. */
static void read_start(const struct rc_destination *destination, char *start, size_t size)
{
	const struct rc_file_place *place = &destination->place;
	struct stat file;

	memset(start, 0, size);
	if (!destination->path || destination->placed ||
	    fstatat(place->directory, place->name, &file, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(file.st_mode))
		return;

	RC_AUTO_CLOSE int fd = openat(place->directory, place->name,
				      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (read(fd, start, size) < 0)
		*start = '\0';
}

static bool starts_with(const struct rc_destination *destination, const char *magic)
{
	char start[sizeof(RC_MAGIC)];

	read_start(destination, start, sizeof(start));
	return !memcmp(start, magic, strlen(magic));
}

/*
 * No output is ELF or a script, so refusing all of those costs nothing. It also covers what cannot
 * be listed beforehand: the programs that a script runs, and the libraries that they load later.
 */
struct rc_error *rc_check_contents(const struct rc_destination *destination, enum rc_format_id id)
{
	if (starts_with(destination, ELFMAG) || starts_with(destination, "#!"))
		return rc_error_new(
			0, REMEDY, "will not replace %s: it is a program, a library or a core file",
			destination->label);
	if (id != RC_FORMAT_RECORDING && starts_with(destination, RC_MAGIC))
		return rc_error_new(0,
				    "name the export's file after its flag, as in --json out.json",
				    "will not replace the recording %s with another format",
				    destination->label);
	return NULL;
}

struct rc_error *rc_check_overwrite(const struct rc_options *options,
				    const struct rc_destination *destination, enum rc_format_id id)
{
	const struct rc_target_options *target = &options->target;
	struct stat file = destination->place.status;

	if (destination->path ? !destination->place.exists
			      : fstat(destination->fd, &file) || !S_ISREG(file.st_mode))
		return NULL;
	if (is_input(options, &file))
		return rc_error_new(0, REMEDY, "%s is also being read", destination->label);
	if (!destination->path)
		return NULL;
	RC_TRY(rc_check_contents(destination, id));
	if ((target->command && is_in_command(target->command, &file)) ||
	    is_named_by_running(target, &file))
		return rc_error_new(0, REMEDY,
				    "will not replace %s: it is on the target's command line",
				    destination->label);
	if (options->inputs_follow_output && starts_with(destination, RC_MAGIC))
		return rc_error_new(
			0, "to replace it, put -o and its file after the recordings to read",
			"will not replace the recording %s: it may be the first of those "
			"to read, as in -o *.rcp",
			destination->label);
	return NULL;
}
