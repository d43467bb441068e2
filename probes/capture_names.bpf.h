/* Copying the name of an Objective-C class or of a GType out of the target: see capture.bpf.h. */
#pragma once

#include "capture.bpf.h"
#include "gtype_abi.h"
#include "objc_abi.h"

#define NAME_WORDS 33
/* A budget on a class covers its subclasses, so the superclasses are copied too. */
#define MOST_ANCESTORS 16

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RC_MAX_IMAGES);
	__type(key, struct rc_anchors_key);
	__type(value, struct rc_anchors);
} anchors SEC(".maps");

/* Global, so that the verifier checks each once. */
int capture_name(__u32 image, __u64 address);
int capture_objc(__u32 image, __u32 runtime, __u64 type);
int capture_gtype_name(__u32 image, __u32 runtime, __u64 type);
int capture_gtype(__u32 image, __u32 runtime, __u64 type);

__noinline int capture_name(__u32 image, __u64 address)
{
#pragma nounroll
	for (loop_counter i = 0; i < NAME_WORDS && !copy_text_word(image, address); i++)
		address = (address | 7) + 1;
	return 0;
}

static __always_inline const struct rc_anchors *anchors_of(__u32 image, __u32 runtime)
{
	return bpf_map_lookup_elem(&anchors, &(struct rc_anchors_key){ image, runtime });
}

__noinline int capture_objc(__u32 image, __u32 runtime, __u64 type)
{
	const struct rc_anchors *found = anchors_of(image, runtime);

	if (OBJC_IS_TAGGED(type))
		type = found ? copy_word(image, found->small_types + type) : 0;

	__u64 meta = copy_word(image, type + OBJC_CLASS_META);

	copy_word(image, meta + OBJC_CLASS_META);
#pragma nounroll
	for (loop_counter i = 0; i < MOST_ANCESTORS && type; i++) {
		capture_name(image, copy_word(image, type + OBJC_CLASS_NAME));
		capture_name(image, copy_word(image, meta + OBJC_CLASS_NAME));
		type = copy_word(image, type + OBJC_CLASS_SUPER);
		meta = copy_word(image, type + OBJC_CLASS_META);
	}
	return 0;
}

static __always_inline __u64 peek(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

__noinline int capture_gtype_name(__u32 image, __u32 runtime, __u64 type)
{
	const struct rc_anchors *found = anchors_of(image, runtime);

	if (!found)
		return 0;

	__u64 node = type > GTYPE_LAST_FUNDAMENTAL
			     ? type
			     : peek(GTYPE_FUNDAMENTAL_SLOT(found->small_types, type));
	__u64 number = (__u32)peek(node + found->text_number_offset);
	struct rc_captured_word name = { .address = GTYPE_CAPTURED_NAME(type),
					 .value = peek(peek(found->texts) + 8 * number),
					 .image = image };

	capture_name(image, name.value);
	if (name.value)
		send_word(&name);
	return 0;
}

__noinline int capture_gtype(__u32 image, __u32 runtime, __u64 type)
{
	const struct rc_anchors *found = anchors_of(image, runtime);

#pragma nounroll
	for (loop_counter i = 0; i < MOST_ANCESTORS && found && type; i++) {
		__u64 ancestors = type + found->text_number_offset + GTYPE_ANCESTORS;

		capture_gtype_name(image, runtime, type);
		if (type <= GTYPE_LAST_FUNDAMENTAL || copy_word(image, ancestors) != type)
			break;
		type = copy_word(image, ancestors + 8);
	}
	return 0;
}
