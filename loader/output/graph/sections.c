#include "output/graph/sections.h"

#include <string.h>

void heap_item(const struct rc_sink *sink, enum rc_emphasis emphasis, const char *lead,
	       const char *format, ...)
{
	int indent = (int)strlen(lead);
	RC_AUTO_FREE char *wrapped = NULL;
	size_t length;
	va_list arguments;
	struct rc_sink inner = { rc_allocated(open_memstream(&wrapped, &length)),
				 .style = sink->style };

	va_start(arguments, format);
	RC_AUTO_FREE char *text = rc_vformat(format, arguments);
	va_end(arguments);

	if (sink->style.columns && sink->style.columns < 3 * indent)
		indent = 0;
	inner.style.columns -= sink->style.columns ? indent : 0;
	rc_draw_text(&inner, emphasis, "%s%s", indent ? "" : lead + strspn(lead, " "), text);
	fclose(inner.stream);
	for (char *rest = wrapped; rest && *rest; lead = "")
		fprintf(sink->stream, "%*s%s\n", indent, indent ? lead : "", strsep(&rest, "\n"));
}

void heap_heading(const struct rc_sink *sink, const char *heading)
{
	putc('\n', sink->stream);
	rc_draw_text(sink, RC_STRONG, "%s", heading);
}

size_t heap_shown(const struct rc_sink *sink, size_t count, size_t most)
{
	size_t top = sink->style.top < most ? sink->style.top : most;

	return top && top < count ? top : count;
}

char *heap_process_names(const struct rc_graph *graph)
{
	char *names = rc_strdup("");

	for (uint32_t i = 0; i < graph->process_count; i++)
		rc_list_process(&names, i, graph->process_count,
				rc_graph_text(graph, graph->processes[i].name),
				graph->processes[i].pid);
	return names;
}
