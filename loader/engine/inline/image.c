#include "engine/inline/image.h"

struct named_type {
	struct {
		struct rc_type_key type;
		uint64_t runtime;
	} key;
	struct rc_type *type;
	bool wanted;
};

struct known_path {
	uint64_t key;
	uint32_t path;
	uint64_t innermost;
};

struct inline_image *inline_image_new(struct rc_namer namer, struct rc_profile *profile)
{
	struct inline_image *image = rc_calloc(1, sizeof(*image));

	*image = (struct inline_image){ .namer = namer,
					.profile = profile,
					.types = RC_INDEX_OF(struct named_type),
					.paths = RC_INDEX_OF(struct known_path) };
	estimates_init(&image->estimates);
	return image;
}

void inline_image_free(struct inline_image *image)
{
	ring_close(&image->ring);
	estimates_destroy(&image->estimates);
	rc_index_clear(&image->types);
	rc_index_clear(&image->paths);
	rc_namer_destroy(&image->namer);
	free(image);
}

void inline_image_forget(struct inline_image *image, const struct rc_module *module)
{
	rc_namer_forget(&image->namer, module);
	rc_index_clear(&image->types);
	if (image->rules.slots)
		rc_rule_table_remove(image->rules, 0, rc_module_extent(module));
}

static const struct named_type *name(struct inline_image *image, size_t runtime,
				     struct rc_type_key key)
{
	bool added;
	struct named_type *named = rc_index_item(
		&image->types, &(struct named_type){ .key = { key, runtime } }, &added);

	if (added) {
		named->type = rc_namer_type(&image->namer, image->profile, runtime, &key);
		named->wanted =
			!image->sink || image->sink->wants_type(image->profile, named->type);
	}
	return named;
}

struct rc_type *inline_image_type(struct inline_image *image, size_t runtime,
				  struct rc_type_key key)
{
	return name(image, runtime, key)->type;
}

bool inline_image_wants(struct inline_image *image, size_t runtime, struct rc_type_key key)
{
	return name(image, runtime, key)->wanted;
}

void inline_image_add_stack(struct inline_image *image, uint64_t id, const __u64 *words,
			    size_t count)
{
	uint32_t path = rc_symbolizer_add_stack(&image->namer.symbolizer, words, count);

	*(struct known_path *)rc_index_item(&image->paths, &id, NULL) =
		(struct known_path){ id, path, RC_ADDRESS_OF(words[0]) };
}

bool inline_image_has_stack(const struct inline_image *image, uint64_t id)
{
	return rc_index_find(&image->paths, &id) != RC_NOT_FOUND;
}

uint32_t inline_image_stack(struct inline_image *image, uint64_t id)
{
	uint32_t number = rc_index_find(&image->paths, &id);

	if (number == RC_NOT_FOUND)
		return RC_NO_STACK;
	return rc_namer_stack(&image->namer,
			      ((struct known_path *)rc_index_at(&image->paths, number))->path);
}

uint64_t inline_image_innermost(const struct inline_image *image, uint64_t id)
{
	uint32_t number = rc_index_find(&image->paths, &id);

	return number == RC_NOT_FOUND
		       ? 0
		       : ((struct known_path *)rc_index_at(&image->paths, number))->innermost;
}
