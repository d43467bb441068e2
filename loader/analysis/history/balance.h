/* For some objects of one type: the call tree of the references that were not given back. */
#pragma once

#include "analysis/history/objects.h"

#define RC_NO_PARENT UINT32_MAX

/* References by how they were taken. Those of `released` are older than the attach. */
struct rc_net {
	uint64_t born;
	uint64_t retained;
	uint64_t released;
	uint64_t suspect; /* of `retained`: some of the type were freed, none with this stack */
};

struct rc_balance_node {
	uint32_t stack;
	uint32_t parent;   /* an index */
	bool leads_to_own; /* it or a frame under it is the user's */
	struct rc_net total;
	struct rc_net charged; /* to this frame: see rc_history_place */
};

struct rc_balance_site {
	uint64_t key; /* a place */
	struct rc_net net;
};

struct rc_balance {
	struct rc_net total;
	uint64_t paired; /* references that were taken and given back */
	/* Depth first, suspects and then larger branches first. No subtree is all paired. */
	struct rc_balance_node *nodes;
	size_t node_count;
	struct rc_balance_site *sites; /* in the same order */
	size_t site_count;
};

/* Objects that are unsure are left out. `suspects` may be null: see rc_suspects_add. */
void rc_balance_build(struct rc_balance *balance, const struct rc_history *history,
		      const struct rc_object *const *objects, size_t count,
		      struct rc_index *suspects);
void rc_balance_destroy(struct rc_balance *balance);

static inline int64_t rc_net_sum(const struct rc_net *net)
{
	return (int64_t)(net->born + net->retained - net->released);
}

static inline bool rc_net_any(const struct rc_net *net)
{
	return net->born || net->retained || net->released;
}
