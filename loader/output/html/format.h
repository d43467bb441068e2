/* A report as one web page. C writes the data, as JSON documents; the code in page/ draws them. */
#pragma once

#include "output/diff.h"
#include "output/graph/formats.h"
#include "output/html/intervals.h"

/* What a sink keeps between the calls of these writers. All zeros is a new page for one report. */
struct rc_web_page {
	size_t reports; /* that share its size; 0 stands for 1 */
	bool begun;
	struct html_intervals intervals;
};

rc_format_writer rc_write_html;
rc_heap_writer rc_write_heap_html;
rc_report_writer rc_write_report_html;
rc_diff_writer rc_write_diff_html;
rc_growth_writer rc_write_growth_html;
