#include <locale.h>

#include "cli/options.h"

int main(int argc, char **argv)
{
	struct rc_options options;

	/* Only the character set: numbers in exports must not follow the locale. */
	setlocale(LC_CTYPE, "");
	rc_options_parse(argc, argv, &options);

	int status = options.command->run(&options);

	rc_options_destroy(&options);
	return status;
}
