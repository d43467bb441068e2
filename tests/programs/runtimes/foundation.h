/* The little of GNUstep Base that the tests use. Its own headers would take many more packages. */
#pragma once

#include <objc/runtime.h>

/* clang-format off */
@interface NSObject {
	Class isa;
}
+ (id)new;
+ (id)alloc;
+ (Class)class;
- (id)retain;
- (oneway void)release;
- (id)autorelease;
- (void)dealloc;
@end

@interface NSProxy {
	Class isa;
}
+ (id)alloc;
- (id)retain;
- (oneway void)release;
@end

/* Their variables are left out, so these cannot be subclassed. */
@interface NSAutoreleasePool : NSObject
- (void)drain;
@end

@interface NSString : NSObject
- (id)initWithUTF8String:(const char *)text;
@end

@interface NSConstantString : NSString {
	const char *text;
	unsigned length;
}
@end

@interface NSMutableArray : NSObject
- (void)addObject:(id)object;
@end

@interface NSMutableSet : NSObject
- (void)addObject:(id)object;
@end

@interface NSMutableDictionary : NSObject
- (void)setObject:(id)object forKey:(id)key;
@end
/* clang-format on */

void NSIncrementExtraRefCount(id object);
BOOL NSDecrementExtraRefCountWasZero(id object);
