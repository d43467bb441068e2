#pragma once

#include "runtime/swift/reader.h"

/* That of a class, a struct or an enum; 0 for other metadata. */
uint64_t swift_nominal_descriptor(struct swift_reader *reader, uint64_t metadata);

/* Null unless it is made of nominal types, tuples and simple existentials. */
const char *swift_mangle(struct swift_reader *reader, uint64_t metadata);
