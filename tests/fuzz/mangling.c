/* An input is a symbol, and after its prefix also a type's mangled name. */
#include <string.h>

#include "fuzz.h"
#include "runtime/provenance.h"
#include "runtime/swift/symbol_names.h"
#include "runtime/swift/types.h"

#define EFFORT 2000000

void fuzz_mangling(const uint8_t *data, size_t size)
{
	RC_AUTO_FREE char *text = rc_allocated(strndup((const char *)data, size));
	struct rc_swift_symbol symbol = { 0 };
	struct swift_reader reader;

	/* C++ names are libstdc++'s to parse. */
	if (!strncmp(text, "_Z", 2))
		return;
	free(rc_display_name(text, NULL));
	rc_classify(text);
	rc_swift_demangle(text, false, &symbol);
	free(symbol.text);
	free(symbol.module);
	swift_reader_init(&reader, NULL, EFFORT);
	swift_tree_type(&reader, swift_parse_type(&reader, text + strnlen(text, 2)),
			(struct swift_arguments){ 0 });
	swift_reader_destroy(&reader);
}
