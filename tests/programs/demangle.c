/* For each symbol on its input, a line of tab-separated name, qualified name and module. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/symbol_names.h"

int main(void)
{
	RC_AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (getline(&line, &room, stdin) > 0) {
		struct rc_swift_symbol plain = { 0 };
		struct rc_swift_symbol qualified = { 0 };

		line[strcspn(line, "\n")] = '\0';
		if (rc_swift_demangle(line, false, &plain) &&
		    rc_swift_demangle(line, true, &qualified))
			printf("%s\t%s\t%s\n", plain.text, qualified.text, qualified.module);
		else
			printf("%s\t%s\t\n", line, line);
		free(plain.text);
		free(plain.module);
		free(qualified.text);
		free(qualified.module);
	}
	return 0;
}
