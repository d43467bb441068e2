/*
 * The class that each followed object was first seen with. A byte of the filter counts the members
 * of a bucket, so the buckets take no memory until they are used.
 */
#pragma once

#include "inline_common.h"

static inline __attribute__((always_inline)) __u64 watch_index(__u64 address)
{
	return ((address >> 17) + address) / 16 % RC_WATCH_BUCKETS;
}

static inline __attribute__((always_inline)) struct rc_watched *
find_in_bucket(struct rc_inline_common *common, __u64 index, __u64 address)
{
	for (int way = 0; way < RC_WATCH_WAYS; way++)
		if (__atomic_load_n(&common->watched[index][way].address, __ATOMIC_RELAXED) ==
		    address)
			return &common->watched[index][way];
	return 0;
}

static inline __attribute__((always_inline)) struct rc_watched *
find_watched(struct rc_inline_common *common, __u64 address)
{
	__u64 index = watch_index(address);

	return address && __atomic_load_n(&common->watch_filter[index], __ATOMIC_ACQUIRE)
		       ? find_in_bucket(common, index, address)
		       : 0;
}

/* A member keeps the class that it has. */
static inline __attribute__((always_inline)) void watch(struct rc_inline_common *common,
							__u64 address, __u64 class)
{
	__u64 index = watch_index(address);

	if (!address || find_watched(common, address))
		return;
	for (struct rc_watched *slot; (slot = find_in_bucket(common, index, 0));) {
		if (__atomic_compare_exchange_n(&slot->address, &(__u64){ 0 }, address, 0,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			slot->first_class = class;
			__atomic_fetch_add(&common->watch_filter[index], 1, __ATOMIC_RELEASE);
			return;
		}
	}
}

static inline __attribute__((always_inline)) void unwatch(struct rc_inline_common *common,
							  __u64 address)
{
	/* Two threads that first saw it at once have each added it. */
	for (struct rc_watched *slot; (slot = find_watched(common, address));)
		if (__atomic_compare_exchange_n(&slot->address, &(__u64){ address }, 0, 0,
						__ATOMIC_RELEASE, __ATOMIC_RELAXED))
			__atomic_fetch_sub(&common->watch_filter[watch_index(address)], 1,
					   __ATOMIC_RELAXED);
}
