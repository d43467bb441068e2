#include <criterion/criterion.h>
#include <string.h>

#include "analysis/history/sink.h"
#include "engine/engine.h"

Test(analysis, one_that_reads_counts_by_site_suits_every_engine)
{
	const struct rc_analysis_ops sites = { "sites", .depth = RC_SITES };

	for (size_t i = 0; i < rc_engine_count; i++) {
		struct rc_engine_options options = { .analysis = &sites };

		cr_assert_null(rc_engine_check(rc_engines[i], &options), "%s", rc_engines[i]->name);
		cr_assert_eq(options.depth, RC_SITES);
	}
}

Test(analysis, an_engine_that_lacks_events_or_depth_is_refused)
{
	const struct rc_engine_ops lacking[] = {
		{ .name = "counts", .deepest = RC_STACKS },
		{ .name = "shallow", .deepest = RC_SITES, .sends_events = true },
	};

	for (size_t i = 0; i < sizeof(lacking) / sizeof(*lacking); i++) {
		struct rc_engine_options options = { .analysis = &rc_history_ops };
		struct rc_error *error = rc_engine_check(&lacking[i], &options);

		cr_assert(error && strstr(error->message, "what history needs"));
		rc_error_free(error);
	}
}
