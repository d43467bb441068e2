/* Known counts on the distribution's GNUstep Base. */
#include <stdio.h>

#include "foundation.h"
#include "scenario.h"

@interface Node : NSObject
- (void)hold_often:(int)times;
@end

@interface Node (Cleaning)
- (void)releaseAll;
@end

@implementation Node
- (void)hold_often:(int)times
{ /* first method */
	for (int i = 0; i < times; i++)
		[self retain]; /* retains often */
}
@end

@implementation Node (Cleaning)
- (void)releaseAll
{
	for (int i = 0; i < 1001; i++)
		[self release]; /* releases */
}
@end

/* No object of it is ever made. */
@interface Unused : NSObject
@end

@implementation Unused
@end

@interface Overrider : NSObject
@end

@implementation Overrider
- (id)retain
{
	return [super retain];
}
@end

@interface Stand : NSProxy
@end

@implementation Stand
@end

static Class new_class(const char *name)
{
	Class class = objc_allocateClassPair([NSObject class], name, 0);

	objc_registerClassPair(class);
	return class;
}

static void pairs(void *object, long count)
{
	for (long i = 0; i < count; i++)
		[[(NSObject *)object retain] release];
}

static void use(id object, long count)
{
	pairs(object, count);
	[(NSObject *)object release];
}

SCENARIO(objc_counts)
{
	NSAutoreleasePool *pool = [NSAutoreleasePool new];
	Class pooled = new_class("Pooled");
	id direct = [new_class("Direct") new];
	id *last = (id *)at_end_of_mapping(3 * sizeof(id)) + 2;

	for (int i = 0; i < 1000; i++)
		use([Node new], 3);
	use([Overrider new], 20);
	use([Stand alloc], 30);
	for (int i = 0; i < 40; i++) {
		NSIncrementExtraRefCount(direct);
		NSDecrementExtraRefCountWasZero(direct);
	}
	for (int i = 0; i < 200; i++)
		[[pooled new] autorelease];
	[pool drain];
	pairs_on_threads(pairs, [new_class("Shared") new]);
	/* Nothing may be read after an object that is only its class. */
	*last = (id)new_class("Last");
	pairs(last, 100);
}

/* Classes that no file has, and then an exit with no delay. */
SCENARIO(objc_many_types)
{
	for (int i = 0; i < 300; i++) {
		char name[32];

		snprintf(name, sizeof(name), "AppType%d", i);
		use([new_class(name) new], 0);
	}
}

SITE static Node *make_node(void)
{
	return [Node new]; /* makes */
}

SITE static void retain_seldom(Node *node)
{
	for (int i = 0; i < 100; i++)
		[node retain]; /* retains seldom */
}

SCENARIO(objc_sites)
{
	Node *node = make_node();

	[node hold_often:900];
	retain_seldom(node);
	[node releaseAll];
}

SCENARIO(objc_pool_site)
{
	NSAutoreleasePool *pool = [NSAutoreleasePool new];

	[make_node() autorelease];
	[pool drain]; /* drains */
}

SCENARIO(objc_busy)
{
	pairs_for_ever(pairs, [new_class("Hot") new], [new_class("Warm") new]);
}

SCENARIO(objc_timed)
{
	time_pairs(pairs, make_node());
}
