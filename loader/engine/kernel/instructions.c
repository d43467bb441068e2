#include "engine/kernel/instructions.h"

#include "base/alloc.h"
#include "base/order.h"
#include "target/calls.h"
#include "target/flow.h"
#include "target/outline_atomics.h"

/* Slow paths have no names to go by; they are what the named functions hand the object to. */
#define HELPER_DEPTH 2
#define MAX_FUNCTIONS 256

struct job {
	struct rc_function function;
	struct rc_instruction kind;
	rc_registers holders;
	int depth;
};

struct search {
	const struct rc_module *module;
	struct rc_binary *binary;
	bool finds_header; /* the probe can tell the address of an object from that of its count */
	struct rc_function *all;
	size_t all_count;
	struct job jobs[MAX_FUNCTIONS];
	size_t job_count;
	struct instructions found;
};

static void add_job(struct search *search, struct job job)
{
	for (size_t i = 0; i < search->job_count; i++)
		if (search->jobs[i].function.address == job.function.address)
			return;
	if (job.function.address && job.function.size <= RC_LARGEST_CODE &&
	    search->job_count < MAX_FUNCTIONS)
		search->jobs[search->job_count++] = job;
}

static void add_helper(struct search *search, const struct job *caller,
		       const struct rc_flow_step *step)
{
	rc_registers passed =
		(search->finds_header ? step->holders : step->copies) & rc_first_argument;
	bool passes_object = passed && caller->kind.subject == RC_SUBJECT_OBJECT;

	if (!step->callee || caller->depth == HELPER_DEPTH || (step->is_call && !passes_object) ||
	    !search->all_count)
		return;

	const struct rc_function *callee = bsearch(&step->callee, search->all, search->all_count,
						   sizeof(*callee), rc_compare_addresses);

	if (callee)
		add_job(search, (struct job){ *callee, caller->kind, passed, caller->depth + 1 });
}

static void add_instruction(struct search *search, uint64_t address,
			    struct rc_instruction instruction, rc_registers holders)
{
	struct instructions *found = &search->found;

	instruction.holder = holders ? __builtin_ctz(holders) : RC_NO_REGISTER;
	found->keys = rc_grow(found->keys, found->count, sizeof(*found->keys));
	found->keys[found->count] =
		(struct rc_visit_key){ .address = search->module->bias + address };
	RC_PUSH(found->values, found->count, instruction);
}

static void run_job(struct search *search, const struct job *job)
{
	RC_AUTO_FREE struct rc_flow_step *steps = NULL;
	struct rc_code code;

	rc_module_code(search->module, job->function, &code);

	size_t count =
		rc_follow_argument(code.bytes, code.size, code.address, job->holders, &steps);

	for (const struct rc_flow_step *step = steps; step < steps + count; step++) {
		struct rc_instruction instruction = job->kind;
		rc_registers holders = search->finds_header ? step->holders : step->copies;
		rc_registers kept =
			step->callee ? rc_outline_atomic_keeps(search->module, step->callee) : 0;

		if (search->binary)
			instruction.rule =
				rc_rule_at(search->binary, step->address, &(uint64_t){ 0 });
		add_instruction(search, step->address, instruction, holders);
		/* It leaves the stack alone, so its caller's rule holds within it. */
		if (kept && step->is_call)
			add_instruction(search,
					RC_IN_CALLEE_OF(step->address + RC_INSTRUCTION_ALIGNMENT),
					instruction, holders & kept);
		if (!kept)
			add_helper(search, job, step);
	}
}

static enum rc_activity activity_of(const struct rc_point *point)
{
	if (point->subject == RC_SUBJECT_WEAK_SLOT || point->guard == RC_UNLESS_DYING)
		return RC_IN_WEAK;
	if (point->events == RC_EVENT_BIT(RC_RETAIN))
		return RC_IN_RETAIN;
	return point->events == RC_EVENT_BIT(RC_RELEASE) ? RC_IN_RELEASE : RC_IN_ALLOCATION;
}

static void add_named(struct search *search, struct rc_function function,
		      struct rc_instruction kind, unsigned argument, bool alone)
{
	bool direct = kind.subject == RC_SUBJECT_OBJECT || kind.subject == RC_SUBJECT_TYPE;

	add_job(search, (struct job){ function, kind,
				      direct ? 1U << rc_arch_argument_register(argument) : 0,
				      alone ? HELPER_DEPTH : 0 });
}

struct instructions list_instructions(const struct rc_runtime_copy *copy, size_t probe,
				      struct rc_binary *binary)
{
	const struct rc_runtime_ops *ops = rc_runtimes[copy->runtime];
	RC_AUTO_FREE const char **names = rc_calloc(ops->related_count, sizeof(*names));
	RC_AUTO_FREE struct rc_function *related = rc_calloc(ops->related_count, sizeof(*related));
	struct search search = { .module = copy->module,
				 .binary = binary,
				 .finds_header = ops->layout.header == RC_HEADER_TYPE_AND_COUNT };

	search.all_count = rc_module_list_functions(copy->module, &search.all);
	for (size_t i = 0; i < ops->entry_count; i++) {
		const struct rc_point *point = &ops->entries[i].point;

		if (point->inner)
			continue;
		add_named(&search, copy->located.functions[i],
			  (struct rc_instruction){ activity_of(point), point->subject, point->form,
						   .probe = probe },
			  point->argument, ops->shares_helpers && i != RC_RETAIN);
	}
	for (size_t i = 0; i < ops->related_count; i++)
		names[i] = ops->related[i].symbol;
	rc_module_find_functions(copy->module, names, ops->related_count, related);
	for (size_t i = 0; i < ops->related_count; i++)
		add_named(&search,
			  related[i].address ? related[i] : rc_function_named(binary, names[i]),
			  (struct rc_instruction){ ops->related[i].activity,
						   ops->related[i].subject, .probe = probe },
			  0, ops->shares_helpers);
	for (size_t i = 0; i < search.job_count; i++)
		if (search.jobs[i].kind.activity != RC_ELSEWHERE)
			run_job(&search, &search.jobs[i]);
	free(search.all);
	return search.found;
}
