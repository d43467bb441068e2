/* Calls of the runtime that no optimiser can merge or drop, so that a test knows their number. */
#pragma once

#include <stdint.h>

void direct_pairs(void *object, long times);
/* Calls each variant of retain and release once: 24 of each, 14 of them through the _n ones. */
void direct_every_variant(void *object);
void direct_pairs_n(void *object, uint32_t references);
/* Takes and drops a strong reference in each of the 7 ways that an unowned or weak one can. */
void direct_every_weak_load(void *object);
/* From a deinit: 3 attempts to take a reference, which all fail. */
void direct_failed_loads(void *object, void *weak_reference);
/* 4 allocs, 1 retain, 5 releases and 4 frees of a box; 1 retain and 1 release of the empty box. */
void direct_boxes(const void *type);
/* 2 allocs, 2 releases and 2 frees of a class without stored properties. */
void direct_abandoned(const void *class_metadata);
/* 6 calls that carry no object. */
void direct_non_objects(void);
void *direct_weak_reference(void *object);

/* Each of `count` made-up objects gets 1 retain and 1 release. Their metadata is seeded garbage. */
void direct_garbage(const void *generic_class, long count);
/* One retain of an address that is not mapped, surviving the fault. */
void direct_unmapped(void);
int direct_fork(void);
