/*
 * A mangled name as a tree, after docs/ABI/Mangling.rst in Swift's repository. Nodes live until the
 * reader is destroyed, and a node may be the child of several. Below, [a, b] are a node's children,
 * and one with a question mark may be null.
 */
#pragma once

#include "runtime/swift/reader.h"

#define SWIFT_MAX_MANGLED_TYPE 4096    /* bytes */
#define SWIFT_MAX_MANGLED_SYMBOL 32768 /* bytes */
#define SWIFT_MAX_TREE_HEIGHT 256
#define SWIFT_MAX_TYPE_NODES 65536 /* counting a shared node each time that it is met */

enum swift_node_kind {
	/* Types. */

	/* A class, struct, enum or protocol whose descriptor is at `number`. */
	SWIFT_NODE_DESCRIPTOR,
	/*
	 * One that is spelled out, as standard types are: [context, name]. `text` is the name, and
	 * `letter` C (class), V (struct), O (enum), P (protocol) or a (alias). A context that is an
	 * IDENTIFIER is a module.
	 */
	SWIFT_NODE_NOMINAL,
	/*
	 * [DESCRIPTOR or NOMINAL, LIST of all arguments, the outermost type's first]. The last
	 * `number` of them are a NOMINAL's own. Optionals are of this kind too.
	 */
	SWIFT_NODE_BOUND_GENERIC,
	SWIFT_NODE_PARAMETER, /* `depth`, and the index in `number`; or `text` is Self */
	SWIFT_NODE_MEMBER,    /* an associated type, named `text`: [base, protocol?] */
	SWIFT_NODE_TUPLE,     /* [ELEMENT...] */
	/*
	 * [result, parameters, ATTRIBUTE or EFFECT...]. `letter` is B for a block, C for a C
	 * function, f for a thin one, and c for a closure with a context.
	 */
	SWIFT_NODE_FUNCTION,
	/*
	 * A function as captures have it: [LIST of parameters, LIST of results, SIGNATURE?,
	 * SIGNATURE? of the pattern, LIST? of its arguments, LIST? of the call's]. `letter` is as
	 * above, and `number` has swift_lowered_flags. Each parameter and result is an ELEMENT
	 * whose `text` says how it is passed.
	 */
	SWIFT_NODE_LOWERED_FUNCTION,
	SWIFT_NODE_EXISTENTIAL, /* [LIST of protocols, superclass?]; `letter` is l with AnyObject */
	SWIFT_NODE_CONSTRAINED_EXISTENTIAL, /* [EXISTENTIAL, LIST of REQUIREMENT] */
	SWIFT_NODE_SHAPED_EXISTENTIAL,	    /* [SHAPE, LIST of arguments] */
	SWIFT_NODE_METATYPE,		    /* [instance]; `letter` is t if thin, T if thick */
	SWIFT_NODE_EXISTENTIAL_METATYPE,    /* the same */
	SWIFT_NODE_WEAK,		    /* [type] */
	SWIFT_NODE_UNOWNED,		    /* [type] */
	SWIFT_NODE_UNMANAGED,		    /* [type]: unowned(unsafe) */
	SWIFT_NODE_INOUT,		    /* [type]: also a box's mutable field */
	SWIFT_NODE_MODIFIED,		    /* [type] with the prefix `text`, such as __owned */
	SWIFT_NODE_DYNAMIC_SELF,	    /* [class] */
	/*
	 * `text` is as in NativeObject or Int64, `letter` follows the B in the mangling, and
	 * `number` is a width in bits. A FixedArray has [count, element], a vector [element].
	 */
	SWIFT_NODE_BUILTIN,
	/* [LIST of fields, LIST? of arguments for the parameters in the fields, SIGNATURE?] */
	SWIFT_NODE_BOX,
	SWIFT_NODE_PACK,	   /* [LIST] */
	SWIFT_NODE_PACK_EXPANSION, /* [pattern, the pack that gives its length] */
	SWIFT_NODE_INTEGER,	   /* `number`, which is signed */
	SWIFT_NODE_GENERIC_TYPE,   /* [type, SIGNATURE] */
	SWIFT_NODE_OTHER_TYPE,	   /* such as an opaque one; it is a PHRASE in all else */

	/* Parts of types. */

	SWIFT_NODE_LIST,
	SWIFT_NODE_ELEMENT,	/* [type]; `text` is the label or null; `letter` is d if variadic */
	SWIFT_NODE_IDENTIFIER,	/* `text` */
	SWIFT_NODE_ATTRIBUTE,	/* a PHRASE before a function's parameters */
	SWIFT_NODE_EFFECT,	/* one after them */
	SWIFT_NODE_REQUIREMENT, /* [subject, what is required?]; `letter` follows the R */
	SWIFT_NODE_SIGNATURE,	/* [LIST of REQUIREMENT, an INTEGER for each depth's count...] */
	SWIFT_NODE_SHAPE,	/* an existential's shape, at `number` */
	SWIFT_NODE_CONFORMANCE, /* [type, protocol, module, SIGNATURE?] */
	SWIFT_NODE_CONFORMANCE_PATH, /* how a generic argument conforms; no name shows it */
	SWIFT_NODE_RETROACTIVE,	     /* [CONFORMANCE_PATH] */

	/* Declarations and symbols. */

	SWIFT_NODE_NAME,       /* an operator, or a private name; a PHRASE */
	SWIFT_NODE_LOCAL_NAME, /* [name], and its ordinal in `number` */
	SWIFT_NODE_FILE,       /* tells apart private initialisers and subscripts */
	SWIFT_NODE_EXTENSION,  /* [type, module, SIGNATURE?] */
	/*
	 * [context, name?, LIST? of labels, type?]. `text` says what it is, as a PHRASE does, and
	 * `letter` is a swift_entity_style.
	 */
	SWIFT_NODE_ENTITY,
	SWIFT_NODE_STATIC,    /* [ENTITY] */
	SWIFT_NODE_VARIABLES, /* that are initialised together: [context, LIST of names] */
	/*
	 * `text` is printed, with `number` for %n, child 0 for %0, and so on. A LIST is joined with
	 * commas, or with dots for %.0, or with nothing for %_0; %c0 is a context. The code or data
	 * belongs to child 0, unless `letter` is SWIFT_HELPER.
	 */
	SWIFT_NODE_PHRASE,
	SWIFT_NODE_SPECIALIZATION, /* [what is specialised] */

	/* These are only ever on the parser's stack. */

	SWIFT_NODE_EMPTY_LIST,
	SWIFT_NODE_FIRST_MARK, /* follows the first element of a list */
	SWIFT_NODE_VARIADIC_MARK,
};

#define SWIFT_HELPER 'h'

enum swift_entity_style {
	SWIFT_ENTITY_PLAIN,    /* Type.deinit */
	SWIFT_ENTITY_FUNCTION, /* Type.name(label:) */
	SWIFT_ENTITY_STORAGE,  /* Type.name.getter */
	SWIFT_ENTITY_PART,     /* default argument 0 of Type.name(label:) */
};

enum swift_lowered_flags {
	SWIFT_LOWERED_SENDABLE = 1,
	SWIFT_LOWERED_ASYNC = 2,
	SWIFT_LOWERED_THROWS = 4, /* the last result is the error */
	SWIFT_LOWERED_SENDING = 8,
};

struct swift_node {
	enum swift_node_kind kind;
	char letter;
	uint16_t height;
	uint32_t weight; /* how many nodes a walk from here meets, or more than the limit */
	uint32_t depth;
	uint32_t rank; /* of a PARAMETER: how many others the name has mentioned before it */
	uint32_t count;
	uint64_t number;
	const char *text;
	const struct swift_node *children[];
};

static inline bool swift_node_is_type(const struct swift_node *node)
{
	return node->kind <= SWIFT_NODE_OTHER_TYPE;
}

static inline bool swift_node_is_global(const struct swift_node *node)
{
	return node->kind >= SWIFT_NODE_ENTITY && node->kind <= SWIFT_NODE_SPECIALIZATION;
}

/* The type whose mangled name is at `address`. Null if it is malformed or over a limit. */
const struct swift_node *swift_parse_type_at(struct swift_reader *reader, uint64_t address);
/* The same for text of ours, in which symbolic references are refused. */
const struct swift_node *swift_parse_type(struct swift_reader *reader, const char *text);
/* A symbol without its prefix; a suffix such as .1 is skipped. The reader needs no memory. */
const struct swift_node *swift_parse_symbol(struct swift_reader *reader, const char *text);
