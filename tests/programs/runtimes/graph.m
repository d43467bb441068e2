/* A known graph of Objective-C objects, with cycles that leak and some that only look it. */
#include <string.h>

#include "foundation.h"
#include "scenario.h"

@interface Base : NSObject {
@public
	id inherited;
}
@end

@implementation Base
@end

@interface Shop : Base {
@public
	NSString *name;
	NSMutableArray *items;
	NSMutableDictionary *byName;
	NSMutableSet *tags;
	struct {
		long count;
		id object;
	} nested;
	long address; /* of an object, but only a number */
}
@end

@implementation Shop
@end

@interface Item : NSObject {
@public
	Shop *shop; /* not retained */
	int number;
	double price;
}
@end

@implementation Item
@end

@interface Handler : NSObject {
@public
	id timer;
}
@end

@implementation Handler
@end

@interface Timer : NSObject {
@public
	id target;
}
@end

@implementation Timer
@end

@interface Gone : NSObject
@end

@implementation Gone
@end

static Shop *volatile theShop;
static NSAutoreleasePool *volatile thePool;

static id text(const char *characters)
{
	return [[[NSString alloc] initWithUTF8String:characters] autorelease];
}

static Item *item(Shop *shop, int number)
{
	Item *made = [[Item new] autorelease];

	made->shop = shop;
	made->number = number;
	made->price = number + 0.5;
	return made;
}

SITE static void make_shop(void)
{
	NSAutoreleasePool *pool = [NSAutoreleasePool new];
	Shop *shop = theShop = [Shop new];

	shop->inherited = [item(nil, 7) retain];
	shop->name = [text("Caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x8d\xb0") retain];
	shop->items = [NSMutableArray new];
	shop->byName = [NSMutableDictionary new];
	shop->tags = [NSMutableSet new];
	shop->nested.object = [item(nil, 8) retain];
	shop->address = (long)shop->inherited;
	for (int i = 0; i < 3; i++)
		[shop->items addObject:item(shop, i)];
	[shop->byName setObject:item(shop, 4) forKey:text("alice")];
	[shop->byName setObject:item(shop, 5) forKey:@"bob"];
	[shop->tags addObject:item(shop, 6)];
	for (int i = 0; i < 1000; i++)
		[[Gone new] autorelease];
	[pool drain];
}

/* The timer only points back. What holds the handler is a pool, which has no variable for it. */
SITE static void make_pooled_pair(void)
{
	thePool = [NSAutoreleasePool new];

	Handler *handler = [[Handler new] autorelease];
	Timer *timer = handler->timer = [Timer new];

	timer->target = handler;
}

SITE static void leak_ring(void)
{
	Handler *handler = [Handler new];
	Timer *timer = handler->timer = [Timer new];

	timer->target = handler;
}

SITE static void leak_through_array(void)
{
	Base *base = [Base new];
	NSMutableArray *array = base->inherited = [NSMutableArray new];

	[array addObject:base];
	[base release];
}

/* A stale word on the stack would pass for the reference that keeps a ring alive. */
SITE static void wipe_stack(void)
{
	char room[65536];

	explicit_bzero(room, sizeof(room));
}

SCENARIO(objc_graph)
{
	make_shop();
	make_pooled_pair();
	wipe_stack();
}

SCENARIO(objc_leaks)
{
	for (int i = 0; i < 3; i++)
		leak_ring();
	leak_through_array();
	[[Gone new] release];
	wipe_stack();
}
