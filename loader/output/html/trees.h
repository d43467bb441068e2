/*
 * Weighted trees, for flame graphs and treemaps. `boxes` has four numbers for each branch, in
 * preorder: its depth, its index in `labels`, its weight, and the objects that it stands for.
 * Branches lighter than `least` are summed into one box under each parent, until the tree fits.
 */
#pragma once

#include "output/html/document.h"

json_object *html_call_tree(const struct rc_view *view, size_t most_bytes);
json_object *html_retainer_tree(const struct rc_heap_analysis *analysis, size_t most_bytes);
