/* An input is a target's executable or library: its tables, lines and machine code. */
#include <assert.h>
#include <sanitizer/lsan_interface.h>

#include "engine/inline/stubs.h"
#include "fuzz.h"
#include "stack/frames.h"
#include "stack/rules.h"
#include "target/exits.h"
#include "target/flow.h"
#include "target/relocations.h"

#define BIAS 0x555555554000
#define MOST_FUNCTIONS 24
#define MOST_CALLS 4
#define MOST_WORDS 128

/*
 * If no section is named .eh_frame, libdw has libelf read the whole file, and libelf then forgets
 * the sections that it had read.
 */
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so";
}

static void find_runtimes(struct rc_module *module)
{
	struct rc_runtime_copy copy;
	bool permanent = true;

	rc_module_first_code(module);
	rc_modules_find_permanent(&module, 1, &permanent);
	rc_runtime_types_in(module);
	for (size_t i = 0; i < rc_runtime_count; i++) {
		if (!rc_runtime_locate(i, module, &copy))
			continue;
		rc_error_free(rc_runtime_check_usable(&copy));
		free(rc_runtime_describe_missing(&copy));
		free(copy.located.functions);
	}
}

static void relocate(struct rc_module *module)
{
	const GElf_Phdr *data = rc_module_find_segment(module, PT_GNU_RELRO);
	struct rc_relocated word;

	for (uint64_t i = 0; data && i < MOST_WORDS; i++)
		if (rc_module_relocated_word(module, data->p_vaddr + i * 8, &word) && word.symbol)
			rc_module_export(module, word.symbol);
}

static void name_calls(const struct rc_program *program, struct rc_binary *binary,
		       const struct rc_code *code)
{
	static struct rc_frame_list frames;
	struct rc_function function = { code->address, code->size };
	RC_AUTO_FREE uint64_t *returns = NULL;
	size_t count = rc_list_returns(binary, function, code->bytes, &returns);
	struct rc_pool texts = { 0 };

	for (size_t i = 0; i < count && i < MOST_CALLS; i++) {
		rc_frames_of(program, &texts,
			     RC_ADDRESS_OF(BIAS + returns[i]) | RC_WORD_CALLER | RC_WORD_GUESSED,
			     &frames);
		assert(frames.count > 0 && frames.count <= RC_LENGTH(frames.frames));
	}
	rc_pool_destroy(&texts);
}

/* A jump outside its function would overwrite other code. */
static void plan_patch(const struct rc_code *code)
{
	static struct stubs stubs;
	struct rc_inline_probe probe = { .layout = rc_runtimes[0]->layout,
					 .point = rc_runtimes[0]->entries[RC_RETAIN].point,
					 .sites = true };
	uint64_t address = BIAS + (uint32_t)code->address % (1U << 30);

	stubs_begin(&stubs, BIAS - REGION_BYTES);
	if (stubs_add(&stubs, probe, 0, code->bytes, code->size, address))
		return;
	for (size_t i = 0; i < stubs.jump_count; i++)
		assert(stubs.jumps[i].address >= address &&
		       stubs.jumps[i].address + JUMP_BYTES <= address + code->size);
}

static void read_function(const struct rc_program *program, struct rc_binary *binary,
			  struct rc_function function)
{
	RC_AUTO_FREE struct rc_flow_step *steps = NULL;
	RC_AUTO_FREE uint64_t *exits = NULL;
	struct rc_source_frame declaration;
	struct rc_field_test test;
	struct rc_code code;

	rc_lines_declaration(binary->lines, function.address, &declaration);
	rc_module_code(binary->file, function, &code);
	if (!code.size)
		return;
	name_calls(program, binary, &code);
	plan_patch(&code);
	rc_follow_argument(code.bytes, code.size, code.address, rc_first_argument, &steps);
	rc_find_field_test(code.bytes, code.size, code.address, 0, &test);
	rc_list_exits(binary->file, function, &exits);
	rc_find_early_exit(binary, function);
}

static void read_code(struct rc_module *module)
{
	struct rc_binaries binaries = { 0 };
	struct rc_program program = { 0, &module, 1, &binaries, NULL };
	struct rc_binary *binary = rc_program_binary(&program, module);
	const struct rc_reference *references;
	const struct rc_call_rule *rules;
	const struct rc_symbol *symbols;
	size_t count = rc_binary_symbols(binary, &symbols);

	rc_list_rules(binary, true, &rules);
	rc_find_references(binary, 0, &references);
	for (size_t i = 0; i < count; i += count / MOST_FUNCTIONS + 1)
		if (symbols[i].is_function)
			read_function(&program, binary,
				      rc_binary_function_at(binary, symbols[i].address));
	rc_binaries_destroy(&binaries);
}

void fuzz_binary(const uint8_t *data, size_t size)
{
	const char *path;
	FILE *file = fuzz_file(&path);

	fwrite(data, 1, size, file);
	fflush(file);

	struct rc_module *module = rc_module_open(dup(fileno(file)), "program");

	if (!module)
		return;
	module->bias = BIAS;
	find_runtimes(module);
	relocate(module);
	read_code(module);
	rc_module_close(module);
}
