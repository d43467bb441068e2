/* Leaks in which no object is ever freed. Tests find the lines by the comments on them. */
#include "../runtimes/foundation.h"
#include "../runtimes/scenario.h"

#define TURNS 50

@interface Page : NSObject
@end

@implementation Page
@end

SITE static Page *make_page(void)
{
	return [Page new]; /* makes */
}

SITE static void remember(Page *page)
{
	[page retain]; /* leaks */
}

SITE static void open_page(NSMutableArray *open, Page *page)
{
	[open addObject:page];
}

SCENARIO(pooled)
{
	for (int turn = 0; turn < TURNS; turn++) {
		NSAutoreleasePool *pool = [NSAutoreleasePool new];
		NSMutableArray *open = [NSMutableArray new];
		Page *page = [make_page() autorelease];

		[open addObject:page];
		remember(page);
		[open release];
		[pool drain];
	}
}

SCENARIO(listed)
{
	for (int turn = 0; turn < TURNS; turn++) {
		NSMutableArray *open = [NSMutableArray new];
		Page *page = make_page();

		open_page(open, page);
		remember(page);
		[page release];
		[open release];
	}
}

SCENARIO(unreleased)
{
	for (int turn = 0; turn < TURNS; turn++) {
		NSMutableArray *open = [NSMutableArray new];

		[open addObject:make_page()];
		[open release];
	}
}
