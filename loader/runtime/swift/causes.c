/* Which of Swift's functions belong to which cause of CPU time. The first cause that fits wins. */
#include "model/causes.h"
#include "runtime/swift/swift.h"

static const char *const refcount[] = {
	"swift_*[Rr]etain*",
	"swift_*[Rr]elease*",
	"_swift_*[Rr]etain*",
	"_swift_*[Rr]elease*",
	"__swift_*[Rr]etain*",
	"__swift_*[Rr]elease*",
	"swift_weak*",
	"swift_unowned*",
	"swift_isUniquely*",
	"swift_setDeallocating",
	"swift_arrayDestroy",
	"_ZN5swift9RefCounts*",
	"_ZN5swift13WeakReference*",
	"_ZN5swift24HeapObjectSideTable*",
	"_ZL*_swift_re[lt]*",
	"__swift_destroy_*",
	"objectdestroy*",
	/* Outlined destroys, consumes, retains and releases, and the witness that destroys. */
	"$s*WO[hHersy]",
	"$s*WO[hHersy]Tm",
	"$s*wxx",
	NULL,
};

static const char *const allocation[] = {
	"swift_alloc*",
	"swift_dealloc*",
	"_swift_alloc*",
	"__swift_alloc*",
	"swift_slow*lloc*",
	"swift_init*Object",
	"swift_task_*lloc*",
	"_swift_task_*lloc*",
	"swift_bufferAllocate",
	"_ZL*swift_*llocObject*",
	"_ZN5swift14StackAllocator*",
	"__swift_allocate_*",
	NULL,
};

static const char *const copy[] = {
	"swift_arrayInit*",
	"swift_arrayAssign*",
	"swift_copyPOD",
	"__swift_memcpy*",
	"swift_makeBoxUnique",
	"__swift_mutable_project_boxed_*",
	"_Z*initializeWithCopy*",
	"_Z*assignWithCopy*",
	"_Z*WithCopyOfBuffer*",
	/* Outlined copies, moves and assignments, and the witnesses that do those. */
	"$s*WO[bcdfCBDF]",
	"$s*WO[bcdfCBDF]Tm",
	"$s*wcp",
	"$s*wca",
	"$s*wtk",
	"$s*wta",
	"$s*wCP",
	/* The standard library's copies on write. */
	"$s[sS]*consumeAndCreateNew*",
	"$s[sS]*createNewBuffer*",
	"$s[sS]*copyContents*",
	"$s[sS]*copyToNewBuffer*",
	"$ss17_NativeDictionaryV4copy*",
	"$ss10_NativeSetV4copy*",
	NULL,
};

static const char *const cast[] = {
	"swift_dynamicCast*",	"swift_conformsToProtocol*", "_ZL*tryCast*",
	"_ZL*[dD]ynamicCast*",	"_Z*onformsToProtocol*",     "_Z*ConformanceCache*",
	"_Z*ConformanceState*", "_Z*findHashableBaseType*",  NULL,
};

static const char *const metadata[] = {
	"swift_get*Metadata*",
	"swift_get*Witness*",
	"swift_getTypeByMangled*",
	"swift_getOpaqueTypeConformance*",
	"swift_checkMetadataState",
	"swift_init*Metadata*",
	"__swift_instantiate*",
	"_Z*Metadata*",
	"_Z*Demangl*",
	"_Z*WitnessTable*",
	"_Z*TypeByMangled*",
	"_Z*ConcurrentReadable*",
	"_Z*GenericCache*",
	"_ZL8getCache*",
	"_Z*4llvm*hash*",
	/* Accessors of metadata and of witness tables. */
	"$s*Ma",
	"$s*MaTm",
	"$s*W[lb]",
	"$s*WlTm",
	NULL,
};

static const char *const exclusivity[] = {
	"swift_beginAccess",
	"swift_endAccess",
	"_ZN5swift7runtime*Access*",
	"_ZN5swift7runtime15SwiftTLSContext*",
	NULL,
};

const char *const *const rc_swift_causes[RC_CAUSES] = {
	[RC_CAUSE_REFCOUNT] = refcount, [RC_CAUSE_ALLOC] = allocation,
	[RC_CAUSE_COPY] = copy,		[RC_CAUSE_CAST] = cast,
	[RC_CAUSE_METADATA] = metadata, [RC_CAUSE_EXCLUSIVITY] = exclusivity,
};
