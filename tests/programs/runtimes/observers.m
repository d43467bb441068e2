/* Objects that are weakly referenced, which Base marks beside their counts from 1.31 on. */
#include <string.h>

#include "foundation.h"
#include "scenario.h"

/* clang-format off */
@interface NSNotificationCenter : NSObject
+ (id)defaultCenter;
- (void)addObserver:(id)observer selector:(SEL)selector name:(id)name object:(id)object;
@end
/* clang-format on */

@interface Observer : NSObject {
      @public
	id partner;
}
- (void)notice:(id)notification;
@end

@implementation Observer
- (void)notice:(id)notification
{
}
@end

static Observer *volatile observers[100];

/* An older Base is given the same marks: 1 for a weak reference, 2 for associations. */
static void mark(Observer *observer, unsigned char marks)
{
	((unsigned char *)observer)[-4] |= marks;
}

SITE static Observer *make_observer(void)
{
	Observer *observer = [Observer new];

	[[NSNotificationCenter defaultCenter] addObserver:observer
						 selector:@selector(notice:)
						     name:@"Changed"
						   object:nil];
	return observer;
}

SITE static void make_observers(void)
{
	NSAutoreleasePool *pool = [NSAutoreleasePool new];

	for (int i = 0; i < 100; i++) {
		observers[i] = [make_observer() retain];
		mark(observers[i], 1 + i % 3);
	}
	for (int i = 0; i < 10; i++) {
		Observer *first = make_observer();
		Observer *second = first->partner = [Observer new];

		second->partner = first;
		mark(first, 1);
	}
	[pool drain];
}

/* A stale word on the stack would pass for the reference that keeps a ring alive. */
SITE static void wipe_stack(void)
{
	char room[65536];

	explicit_bzero(room, sizeof(room));
}

SCENARIO(marked_observers)
{
	make_observers();
	wipe_stack();
}
