/* What a function's symbol says about its part in a stack. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/swift/swift.h"
#include "runtime/swift/symbol_names.h"
#include "unwind.h"

#define ASYNC_MAIN "async_Main"

/* One body for several functions, named after any of them. */
static bool is_merged(const char *symbol)
{
	size_t length = strcspn(symbol, ".");

	return length > 2 && !strncmp(symbol + length - 2, "Tm", 2);
}

char *rc_swift_display_name(const char *symbol, enum rc_author *author)
{
	static const char *const toolchain[] = {
		"Swift",	"_*",	       "Foundation*",	  "CoreFoundation",
		"Dispatch",	"Glibc",       "Synchronization", "Observation",
		"RegexBuilder", "Distributed", "XCTest",	  "Testing",
		NULL,
	};
	struct rc_swift_symbol demangled;
	/* The user's top-level code, which is in no module. */
	bool top_level = strstr(symbol, ASYNC_MAIN);

	*author = top_level ? RC_USER : RC_ANYONE;
	if (!fnmatch(ASYNC_MAIN "T[QY]*_", symbol, 0))
		return rc_strdup(ASYNC_MAIN);
	if (!rc_swift_demangle(symbol, true, &demangled))
		return NULL;
	if (!top_level)
		*author = !*demangled.module || rc_matches_any(demangled.module, toolchain)
				  ? RC_LIBRARY
				  : RC_USER;
	free(demangled.module);

	RC_AUTO_FREE char *text = demangled.text;

	return rc_format(is_merged(symbol) ? "<merged, like %s>" : "%s", text);
}

char *rc_swift_module_of(const char *symbol)
{
	struct rc_swift_symbol demangled;

	if (!rc_swift_demangle(symbol, true, &demangled))
		return NULL;
	free(demangled.text);
	return demangled.module;
}

static unsigned classify_unmangled(const char *symbol)
{
	static const char *const slow_paths[] = {
		"_swift_release_*",
		"_swift_retain_*",
		"_swift_allocObject_*",
		"_swift_tryRetain_*",
		"_swift_nonatomic_re*",
		"__swift_retain*",
		"__swift_release*",
		"__swift_allocObject*",
		"__swift_tryRetain*",
		"_ZN5swift9RefCounts*",
		"_ZN5swift13WeakReference*",
		"_ZL*_swift_release_*",
		"_ZL*_swift_retain_*",
		"_ZL*_swift_allocObject_*",
		"_ZN5swift24HeapObjectSideTable*",
		"_ZL*swift_deallocObjectImpl*",
		NULL,
	};
	static const char *const glue[] = { "objectdestroy*",	     "__swift_*",
					    "swift_array*",	     "_ZN5swift12metadataimpl*",
					    "_Z*tuple_destroy*",     "_Z*tuple_initialize*",
					    "_Z*tuple_assign*",	     "_Z*destroyErrorObject*",
					    "_Z*destroyGenericBox*", NULL };
	static const char *const executors[] = { "_ZN5swift34runJobInEstablishedExecutorContext*",
						 "swift_task_immediate", NULL };

	if (rc_matches_any(symbol, slow_paths))
		return RC_RULE_FORWARDS;
	if (rc_matches_any(symbol, glue))
		return RC_RULE_GLUE;
	if (rc_matches_any(symbol, executors))
		return RC_RULE_RUNS_ASYNC;
	return strcmp(symbol, ASYNC_MAIN) ? 0 : RC_RULE_ASYNC;
}

/* The letter of a funclet's suffix, as in TQ0_ or TY12_; or 0. */
static char funclet_kind(const char *symbol, size_t length)
{
	if (!length || symbol[--length] != '_')
		return 0;
	while (length && isdigit((unsigned char)symbol[length - 1]))
		length--;
	return length > 2 && symbol[length - 2] == 'T' ? symbol[length - 1] : '\0';
}

/* Copies and destroys that were outlined (WO and a letter), and value witnesses (w and two). */
static bool is_helper(const char *symbol, size_t length)
{
	static const char *const witnesses[] = { "wxx", "wcp", "wca", "wta", "wtk", "wCP" };
	const char *end = symbol + length - 3;

	for (size_t i = 0; i < RC_LENGTH(witnesses); i++)
		if (!strncmp(end, witnesses[i], 3))
			return true;
	return !strncmp(end, "WO", 2) && islower((unsigned char)end[2]);
}

/* A suffix such as Tg5, Tgq5, Ttg5 or Ts5. */
static bool is_specialised(const char *symbol)
{
	for (const char *at = symbol; (at = strchr(at, 'T'));) {
		at += 1 + (at[1] == 't');
		if (*at && strchr("gGsB", *at) &&
		    isdigit((unsigned char)at[1 + strspn(at + 1, "qam")]))
			return true;
	}
	return false;
}

/* By suffixes, as this is asked of every symbol of every library before counting starts. */
unsigned rc_swift_classify(const char *symbol)
{
	size_t length = strcspn(symbol, ".");
	bool merged = is_merged(symbol);
	char funclet = funclet_kind(symbol, merged ? length - 2 : length);

	if (funclet == 'Q' || funclet == 'Y')
		return RC_RULE_ASYNC | (funclet == 'Q' ? RC_RULE_RESUMES : 0);
	if (strncmp(symbol, "$s", 2) != 0 || length < 6)
		return classify_unmangled(symbol);
	if (merged || is_helper(symbol, length))
		return RC_RULE_GLUE;
	if (symbol[2] != 's' && symbol[2] != 'S')
		return 0;

	/* The standard library's code has no lines here, and its deinits only release elements. */
	bool frees_storage = length > 10 && !strncasecmp(symbol + length - 10, "StorageCfd", 10);

	return frees_storage || is_specialised(symbol) ? RC_RULE_GLUE : 0;
}
