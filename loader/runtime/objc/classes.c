/* A class's name, and where it was defined. */
#include <string.h>

#include "base/alloc.h"
#include "objc_abi.h"
#include "runtime/objc/objc.h"

const char *const rc_objc_libraries[] = { "*/libgnustep-*.so*", "*/libobjc.so*", NULL };

void rc_objc_find_anchors(const struct rc_module *module, struct rc_anchors *anchors)
{
	uint64_t classes =
		rc_runtime_sole_use(module, "objc_registerSmallObjectClass_np", RC_TAKES_ADDRESS);

	if (classes)
		anchors->small_types = module->bias + classes;
}

static bool read_name(const struct rc_memory *memory, uint64_t class,
		      char name[static RC_LONGEST_NAME])
{
	return class % 8 == 0 &&
	       rc_memory_text(memory, rc_memory_number(memory, class + OBJC_CLASS_NAME, 8), name,
			      RC_LONGEST_NAME) &&
	       *name;
}

/* The runtimes disagree on the flags. In both, a class shares its name with its metaclass. */
bool rc_objc_class_name(const struct rc_memory *memory, uint64_t class,
			char name[static RC_LONGEST_NAME])
{
	uint64_t meta = rc_memory_number(memory, class + OBJC_CLASS_META, 8);
	char meta_name[RC_LONGEST_NAME];

	return meta != class && read_name(memory, class, name) &&
	       read_name(memory, meta, meta_name) && !strcmp(name, meta_name);
}

/* A metaclass's class is the root metaclass, which is its own class. */
static bool is_metaclass(const struct rc_memory *memory, uint64_t class)
{
	uint64_t root = rc_memory_number(memory, class + OBJC_CLASS_META, 8);

	return root && rc_memory_number(memory, root + OBJC_CLASS_META, 8) == root;
}

static uint64_t class_of(const struct rc_memory *memory, const struct rc_program *program,
			 uint64_t type)
{
	if (!OBJC_IS_TAGGED(type))
		return type;
	return type && program->anchors->small_types
		       ? rc_memory_number(memory, program->anchors->small_types + type, 8)
		       : 0;
}

char *rc_objc_module_name(const struct rc_module *module)
{
	const char *name = module ? basename(module->path) : "";
	const char *suffix = strstr(name, ".so");

	name += suffix && !strncmp(name, "lib", 3) ? 3 : 0;
	return suffix ? rc_format("%.*s", (int)(suffix - name), name) : rc_strdup(name);
}

enum rc_naming rc_objc_name_type(const struct rc_memory *memory, const struct rc_type_key *key,
				 struct rc_naming_state *state, struct rc_type_name *name)
{
	uint64_t class = class_of(memory, state->program, key->type);
	char text[RC_LONGEST_NAME];

	if (rc_objc_class_name(memory, class, text))
		name->name = rc_strdup(text);
	else if (is_metaclass(memory, class) && read_name(memory, class, text))
		name->name = rc_format("<class %s>", text);
	else if (key->type && OBJC_IS_TAGGED(key->type))
		name->name = rc_format("<small object with tag %d>",
				       (int)(key->type / RC_TAGGED_TYPE(1)));
	else
		return RC_UNNAMED;
	name->module = rc_objc_module_name(rc_program_module(state->program, class));
	return RC_NAMED;
}

/* A class object is no instance of the root class, though its metaclass descends from that. */
uint64_t rc_objc_superclass(const struct rc_program *program, const struct rc_memory *memory,
			    const struct rc_type_key *key)
{
	uint64_t class = class_of(memory, program, key->type);
	char name[RC_LONGEST_NAME];

	return rc_objc_class_name(memory, class, name)
		       ? rc_memory_number(memory, class + OBJC_CLASS_SUPER, 8)
		       : 0;
}

/* Its line is that of its first method. */
void rc_objc_type_source(const struct rc_program *program, const struct rc_memory *memory,
			 const struct rc_type_key *key, struct rc_type_source *source)
{
	static const char *const prefixes[][2] = {
		{ "-[", " " }, { "+[", " " }, { "_i_", "__" }, { "_c_", "__" }
	};
	uint64_t class = class_of(memory, program, key->type);
	struct rc_binary *binary = rc_program_locate(program, class).binary;
	char name[RC_LONGEST_NAME];

	*source = (struct rc_type_source){ .kind = "class" };
	if (!read_name(memory, class, name))
		return;
	source->label = rc_strdup(name);
	if (!binary)
		return;
	source->binary = binary->file->path;
	for (size_t i = 0; i < RC_LENGTH(prefixes); i++) {
		RC_AUTO_FREE char *prefix =
			rc_format("%s%s%s", prefixes[i][0], name, prefixes[i][1]);

		rc_type_source_take_first(source, binary, prefix);
	}
}
