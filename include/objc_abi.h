/* An Objective-C class, as far as GCC's runtime and libobjc2 agree on it. Offsets are in bytes. */
#pragma once

#define OBJC_CLASS_META 0
#define OBJC_CLASS_SUPER 8
#define OBJC_CLASS_NAME 16
#define OBJC_CLASS_FLAGS 32
#define OBJC_CLASS_SIZE 40
#define OBJC_CLASS_IVARS 48
#define OBJC_CLASS_METHODS 56

/* Flags of libobjc2's classes. */
#define OBJC_CLASS_IS_META (1 << 0)
#define OBJC_CLASS_IS_HIDDEN (1 << 12)
#define OBJC_CLASS_HAS_PERMANENT_OBJECTS (1 << 14)

/* libobjc2's small objects. Their keys are offsets into its array of their classes. */
#define OBJC_TAG_MASK 7
#define OBJC_IS_TAGGED(type) ((type) <= RC_TAGGED_TYPE(OBJC_TAG_MASK))
