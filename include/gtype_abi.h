/* What GLib's public headers fix about a GType. The rest is decoded from the library's code. */
#pragma once

/* Up to here, a type is four times its number. Any other is the address of its description. */
#define GTYPE_LAST_FUNDAMENTAL 1020
#define GTYPE_FUNDAMENTAL_SLOT(table, type) ((table) + (type) / 4 * 8)
/* From the number of a type's name, in its description, to the type itself and then its parent. */
#define GTYPE_ANCESTORS 32
/* Back from that number: its data, the array of its children, and their count. */
#define GTYPE_DATA 8
#define GTYPE_CHILDREN 16
#define GTYPE_CHILD_COUNT 24

/* Fundamental types. */
#define GTYPE_BOXED 72
#define GTYPE_PARAM 76
#define GTYPE_OBJECT 80

/*
 * The array of names moves as it grows, so a probe's copies of it would not fit together. It leaves
 * the address of a type's name at this place, which no process has.
 */
#define GTYPE_CAPTURED_NAME(type) (1ULL << 63 | (type) << 3)
