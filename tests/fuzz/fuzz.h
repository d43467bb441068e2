/* Each target takes any bytes. It aborts, or a sanitizer does, if rcprobe mishandles them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

typedef void fuzz_target(const uint8_t *data, size_t size);

fuzz_target fuzz_recording;
fuzz_target fuzz_core;
fuzz_target fuzz_metadata;
fuzz_target fuzz_mangling;
fuzz_target fuzz_scanner;
fuzz_target fuzz_allocators;
fuzz_target fuzz_binary;

struct fuzzer {
	const char *name;
	fuzz_target *run;
	bool is_elf;
};

/* The one that FUZZ_TARGET in the environment names. */
const struct fuzzer *fuzz_chosen(void);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Ends the program if there is an error: the fault is then the harness's, or a finding. */
void fuzz_must(struct rc_error *error);

/* An empty file in memory, which lasts until the next call. */
FILE *fuzz_file(const char **path);

/* Writes an input for fuzz_metadata for each type that the command has objects of. */
void fuzz_seed_metadata(const char *directory, char *const *command);
