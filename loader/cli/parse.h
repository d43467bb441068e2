#pragma once

#include "cli/command.h"

/* Exits after --help, --version or a usage error. */
void rc_options_parse(int argc, char **argv, struct rc_options *options);
