#include "output/page.h"

#include "base/alloc.h"
#include "output/histogram.h"

static void start_draft(struct rc_page *page)
{
	rc_short_names_init(&page->names, rc_ellipsis(page->sink.style.unicode));
	page->sink.style.names = &page->names;
	page->sink.stream = rc_allocated(open_memstream(&page->draft, &page->draft_length));
}

static void end_draft(struct rc_page *page)
{
	fclose(page->sink.stream);
	page->sink.stream = page->final->stream;
	if (!page->names.needed)
		fwrite(page->draft, 1, page->draft_length, page->sink.stream);
	free(page->draft);
	rc_short_names_end_learning(&page->names);
}

bool rc_page_next(struct rc_page *page)
{
	int pass = page->passes++;

	if (!pass)
		page->sink = *page->final;
	if (!page->sink.style.columns)
		return !pass;
	if (!pass)
		start_draft(page);
	if (pass == 1)
		end_draft(page);
	if (!pass || (pass == 1 && page->names.needed))
		return true;
	if (page->names.used)
		rc_draw_text(&page->sink, RC_FAINT,
			     "Names with %s are shortened; --width all shows them whole.",
			     page->names.ellipsis);
	rc_short_names_destroy(&page->names);
	return false;
}
