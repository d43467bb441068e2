/* Charges each sample to a cause of CPU time, and to its stack. */
#include <elf.h>

#include "engine/kernel/state.h"
#include "stack/code_causes.h"
#include "target/process.h"

#define HEAD_BYTES offsetof(struct rc_new_stack, words)
#define VDSO_BYTES 16384

struct known_cause {
	uint64_t key; /* an address */
	enum rc_cause cause;
	bool is_callers; /* the code there spends its time for whichever function called it */
};

void kernel_start_samples(struct probed_image *probed)
{
	probed->causes = RC_INDEX_OF(struct known_cause);
	probed->vdso = rc_process_auxiliary(probed->namer.image->pid, AT_SYSINFO_EHDR);
}

static struct known_cause cause_at(struct probed_image *probed, uint64_t address)
{
	struct rc_program program = rc_namer_program(&probed->namer);
	bool added;
	struct known_cause *known = rc_index_item(&probed->causes, &address, &added);

	if (added && !rc_program_module(&program, address)) {
		rc_error_free(rc_image_refresh(probed->namer.image));
		program = rc_namer_program(&probed->namer);
	}
	if (added) {
		known->cause = rc_cause_at(&program, address);
		known->is_callers = rc_is_in_outline_atomic(&program, address);
	}
	return *known;
}

static enum rc_cause cause_of(struct probed_image *probed, const struct rc_new_stack *sample)
{
	uint64_t activity = RC_SAMPLE_ACTIVITY(sample->key.path[1]);

	if (activity != RC_ELSEWHERE)
		return activity == RC_IN_KERNEL	      ? RC_CAUSE_KERNEL
		       : activity == RC_IN_ALLOCATION ? RC_CAUSE_ALLOC
						      : RC_CAUSE_REFCOUNT;

	struct known_cause known = cause_at(probed, sample->key.path[0]);

	return known.is_callers ? cause_at(probed, RC_SAMPLE_LINK(sample->key.path[1]) - 1).cause
				: known.cause;
}

static uint32_t stack_of(struct kernel_engine *engine, struct probed_image *probed,
			 struct rc_new_stack *sample)
{
	if (!sample->count)
		return RC_NO_STACK;
	if (engine->profile->traffic.count >= engine->options.max_stacks) {
		engine->profile->losses.stackless++;
		return RC_NO_STACK;
	}
	/* No file could confirm it, but on x86-64 the kernel builds the vDSO with frame pointers.
	 */
	for (size_t i = 0; !HAS_LINK_REGISTER && i < sample->count &&
			   RC_ADDRESS_OF(sample->words[i]) - probed->vdso < VDSO_BYTES;
	     i++)
		sample->words[i] &= ~RC_WORD_GUESSED;
	return rc_namer_stack(
		&probed->namer,
		rc_symbolizer_add_stack(&probed->namer.symbolizer, sample->words, sample->count));
}

void kernel_charge_samples(struct kernel_engine *engine)
{
	struct rc_buffer samples = engine->samples;
	uint64_t lost = engine->bpf->bss->samples_lost - engine->samples_lost;

	engine->samples = (struct rc_buffer){ 0 };
	for (size_t at = 0; at < samples.length;) {
		struct rc_new_stack *sample = (void *)(samples.bytes + at);
		struct probed_image *probed = kernel_find_image(engine, sample->key.type.image);

		if (probed)
			rc_profile_count_cause(engine->profile, cause_of(probed, sample),
					       stack_of(engine, probed, sample), 1);
		at += HEAD_BYTES + 8 * sample->count;
	}
	free(samples.bytes);
	if (!lost)
		return;
	engine->samples_lost += lost;
	rc_profile_count_cause(engine->profile, RC_CAUSE_OTHER, RC_NO_STACK, lost);
	rc_profile_warn_of_gap(engine->profile,
			       "rcprobe fell behind, so some samples have no cause "
			       "and count as \"other\"; lower -F");
}
