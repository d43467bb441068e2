#include "stack/own_code.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/runtime.h"
#include "target/lines.h"

#define SYSTEM_HEADERS "/usr/include/"
/* In lib/swift, lib/swift_static and the like. */
#define TOOLCHAIN_HEADERS "/usr/lib/swift"
#define SWIFTPM_DEPENDENCIES "/.build/checkouts/"

enum rc_code_owner rc_owner_of_frame(const struct rc_binary *binary, const char *symbol,
				     enum rc_author author, const char *file, uint32_t line)
{
	if (rc_is_system_library(binary->file->path))
		return author == RC_USER ? RC_OTHER_CODE : RC_SYSTEM_CODE;
	if (!strncmp(file, SYSTEM_HEADERS, strlen(SYSTEM_HEADERS)) ||
	    strstr(file, TOOLCHAIN_HEADERS))
		return RC_SYSTEM_CODE;
	if (strstr(file, SWIFTPM_DEPENDENCIES))
		return RC_OTHER_CODE;
	if (line || author == RC_USER || (symbol && !strcmp(symbol, "main")))
		return RC_OWN_CODE;
	if (author == RC_LIBRARY || (symbol && !strcmp(symbol, "_start")))
		return RC_SYSTEM_CODE;
	if (!rc_runtime_in(binary->file))
		return RC_OWN_CODE;
	/* In a static binary, C and C++ without lines is the runtime's, or libc's. */
	return symbol ? RC_SYSTEM_CODE : RC_OTHER_CODE;
}

enum rc_code_owner rc_owner_of_code(const struct rc_program *program, uint64_t address)
{
	struct rc_file_address at = rc_program_locate(program, address);
	const struct rc_symbol *symbol = rc_program_symbol(program, address);
	enum rc_author author = RC_ANYONE;
	struct rc_source_frame declaration = { 0 };

	if (!at.binary)
		return RC_OTHER_CODE;
	if (symbol)
		free(rc_display_name(symbol->name, &author));
	/* A system library's debug information is large, and would not change the answer. */
	if (!rc_is_system_library(at.binary->file->path))
		rc_lines_declaration(at.binary->lines, at.address, &declaration);

	RC_AUTO_FREE char *file = rc_source_path(&declaration);

	return rc_owner_of_frame(at.binary, symbol ? symbol->name : NULL, author, file,
				 declaration.line);
}
