#include "engine/inline/counting.h"

#include <string.h>

#include "engine/inline/stub_offsets.h"
#include "target/arch.h"

extern const uint8_t rc_counter_code[], rc_counter_end[];

void emit_counter(struct stubs *stubs)
{
	emit(stubs, rc_counter_code, rc_counter_end - rc_counter_code);
}

uint64_t counter_entry(const struct stubs *stubs, enum counter_entry entry)
{
	uint32_t offset;

	memcpy(&offset, rc_counter_code + entry * sizeof(offset), sizeof(offset));
	return stubs->region + offset;
}

static const struct stub_template *template_for(const struct rc_inline_probe *probe, bool saves)
{
	const struct rc_point *point = &probe->point;
	int given = point->subject == RC_SUBJECT_TYPE ? RC_STUB_NO_OBJECT : probe->layout.header;
	int by = probe->stacks	? RC_STUB_BY_STACK
		 : probe->sites ? RC_STUB_BY_SITE
				: RC_STUB_BY_TYPE;
	int extra = point->weighted		      ? RC_STUB_WEIGHTED
		    : point->guard == RC_UNLESS_DYING ? RC_STUB_UNLESS_DYING
						      : RC_STUB_PLAIN;

	/* Its usual call changes nothing, and so has no site. */
	if (point->guard == RC_IF_UNCOUNTED)
		by = RC_STUB_BY_TYPE;
	return &rc_stub_templates[given][by][extra][template_variant(saves)];
}

static bool has_fast_path(const struct rc_inline_probe *probe, uint8_t holder)
{
	const struct rc_point *point = &probe->point;
	bool guards = probe->layout.header == RC_HEADER_TYPE &&
		      point->subject == RC_SUBJECT_OBJECT && !point->weighted &&
		      (point->guard == RC_UNLESS_DYING ||
		       (point->guard == RC_IF_UNCOUNTED && !probe->stacks));

	/* Where an object can change its class, its type does not say that no sink wants it. */
	if (probe->sends && probe->layout.header != RC_HEADER_TYPE_AND_COUNT)
		return false;
	return (point->subject == RC_SUBJECT_OBJECT || point->subject == RC_SUBJECT_TYPE) &&
	       (point->guard == RC_ALWAYS || guards) && holder == rc_arch_argument_register(0) &&
	       !(probe->from_frame && probe->sites);
}

struct counting emit_counting(struct stubs *stubs, const struct rc_inline_probe *probe,
			      uint8_t holder, bool saves)
{
	emit_alignment(stubs);

	uint8_t *code = stubs->code + stubs->size;
	const struct stub_template *stub = template_for(probe, saves);
	struct counting counting = {
		stub, here(stubs),
		.entry = here(stubs) + (has_fast_path(probe, holder) ? stub->fast : stub->general)
	};

	emit(stubs, stub->code, stub->size);
	memcpy(code, probe, offsetof(struct rc_inline_probe, point) + sizeof(probe->point));
	fill_holes(stubs, probe, holder, saves, &counting);
	return counting;
}
