/* One -retain too many among thousands, on the distribution's GNUstep Base. */
#include <objc/runtime.h>
#include <poll.h>
#include <unistd.h>

#include "foundation.h"
#include "scenario.h"

#define TURNS 3000

@interface Document : NSObject
- (void)remember;
@end

@implementation Document
- (void)remember
{
	[self retain]; /* leaks */
}
@end

SITE static Document *make_document(void)
{
	return [Document new]; /* makes */
}

SCENARIO(extra_retain)
{
	for (int turn = 0; turn < TURNS; turn++) {
		NSAutoreleasePool *pool = [NSAutoreleasePool new];
		Document *document = [make_document() autorelease];
		NSMutableArray *open = [NSMutableArray new];

		[open addObject:document];
		[[document retain] autorelease];
		if (turn == TURNS / 2)
			[document remember];
		[open release];
		[pool drain];
	}
}

@interface Observed : Document
@end

@implementation Observed
@end

/* As key-value observing does. */
SCENARIO(changed_class)
{
	for (int turn = 0; turn < TURNS; turn++) {
		Document *document = make_document();

		object_setClass(document, objc_getClass("Observed"));
		if (turn == TURNS / 2)
			[document remember];
		[document release];
		usleep(turn ? 0 : 500000); /* for the filter to learn of Observed */
	}
}

/* Half change their class before a busy spell, which makes the inline engine take over. */
SCENARIO(changed_in_handover)
{
	Document *documents[100];
	Observed *busy = [Observed new];

	for (int i = 0; i < 100; i++)
		documents[i] = make_document();
	for (int i = 0; i < 50; i++)
		object_setClass(documents[i], objc_getClass("Observed"));
	for (struct pollfd input = { .events = POLLIN }; !poll(&input, 1, 0);)
		for (int i = 0; i < 100; i++)
			[[busy retain] release];
	usleep(300000); /* for the inline engine to learn of Observed */
	for (int i = 0; i < 100; i++) {
		object_setClass(documents[i], objc_getClass("Observed"));
		[documents[i] release];
	}
}
