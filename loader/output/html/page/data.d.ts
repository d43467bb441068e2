// The documents that the C files one folder up write, and what the page makes of them.

interface Place {
	function?: string;
	file?: string;
	line?: number;
	approximate?: boolean;
	own?: boolean;
}

interface Label {
	text: string;
	kind: "own" | "library" | "marker" | "type" | "block" | "root" | "leak" | "rest";
	file?: string;
	type?: string;
}

/** See trees.h. */
interface PackedTree {
	labels: Label[];
	boxes: number[];
	least: number;
	left_out: number;
}

interface Base {
	version: string;
	warnings: string[];
	incomplete: string[];
	/** The rows that each list had before it was cut. */
	totals: Record<string, number>;
	processes?: { pid: number; name: string }[];
	started?: number;
}

interface Amount {
	count: number;
	bytes: number;
}

interface Group extends Amount {
	holds: (Amount & { name: string })[];
}

interface Leak extends Group {
	/** A cycle has these two, and what is lost the next two. */
	cycle?: string;
	certainty?: string;
	name?: string;
	runtime?: string | null;
	stack?: Place[];
	place?: Place;
	graph: {
		nodes: (Place & { type: string; size: number; retained: number; leaked: boolean })[];
		edges: { from: number; to: number; name: string; guessed: boolean; skipped?: number }[];
	};
}

interface Path extends Place {
	text: string;
	type: string;
	steps: (Place & { type: string })[];
}

interface TaskGroup extends Amount, Place {
	state: string;
	cancelled: boolean;
	abandoned: boolean;
	suppressed?: boolean;
	name: string | null;
	waits_for: string | null;
	held_by: string | null;
	stack: Place[];
}

interface TypeRow extends Amount {
	name: string;
	retained: number;
	leaked: number;
}

interface Heap extends Base {
	kind: "heap" | "old heap";
	asked: "heap" | "leaks" | "tasks";
	objects: number;
	bytes: number;
	block_bytes: number;
	leaked_bytes: number;
	lost_bytes: number;
	allocator: string;
	memory: Record<string, number> | null;
	diagnosis: string[];
	types: TypeRow[];
	blocks: TypeRow[];
	leaks: Leak[];
	lost: Leak[];
	suppressed: Group[];
	suppressed_lost: Group[];
	holders: (Group & { shared: boolean; path: Path })[];
	why?: (Amount & { path: Path })[];
	names: (Place & { name: string; familiar: string })[];
	paths: { name: string; count: number; routes: (Amount & { text: string })[] }[];
	tree: PackedTree;
	task_groups: TaskGroup[];
	threads: { id: number; name: string | null; blocked: boolean; group: number; stack: Place[] }[];
	findings: { kind: string; text: string; groups: number[] }[];
}

interface TypeGrowth extends Amount {
	name: string;
	before: Amount;
	after: Amount;
	held_by: (Amount & { path: Path })[];
}

interface Growth extends Base {
	kind: "growth";
	memory: Record<string, number> | null;
	diagnosis: string[];
	types: TypeGrowth[];
	blocks: TypeGrowth[];
	task_groups: TaskGroup[];
}

interface Measure {
	name: string;
	label: string;
	unit: string;
	tree: PackedTree;
}

/** Its values are in the order of the profile's measures. */
interface ProfileRow extends Place {
	values: number[];
	type?: string;
	unplaced?: boolean;
}

interface Intervals {
	names: string[];
	merged: number;
	/** By measure and then by name, with one more for all other types. */
	points: { start: number; end: number; values: number[][] }[];
}

interface Suspect {
	verdict: "Certain" | "Likely" | "Possible";
	type: string;
	event: "alloc" | "retain";
	objects: number;
	freed: number;
	alternative: boolean;
	site: Place;
	stack: Place[];
}

interface ObjectEvent extends Place {
	time_s: number;
	thread: number;
	event: string;
	count: number | null;
}

interface Profile extends Base {
	kind: "profile" | "old profile";
	subject: "counts" | "cpu" | "samples" | "allocs" | "copies";
	duration_s: number;
	samples: number;
	depth: number;
	estimated: boolean;
	margin: string;
	measures: Record<string, Measure>;
	total: ProfileRow;
	types: ProfileRow[];
	lines: ProfileRow[];
	sites: ProfileRow[];
	intervals?: Intervals;
	suspects?: Suspect[];
	survivors?: { type: string; site: Place | null; count: number; freed: number }[];
	shared?: { type: string; address: string; contended: number; threads: object[]; sites: Place[] }[];
	object?: { address: string };
	timeline?: ObjectEvent[];
}

interface Change extends Place {
	name?: string;
	type?: string;
	old: Record<string, number>;
	new: Record<string, number>;
}

interface Diff extends Base {
	kind: "diff";
	per?: { old: number; new: number };
	total: Change;
	types: Change[];
	sites: Change[];
}

type Data = Heap | Growth | Profile | Diff;

interface Branch {
	label: Label;
	/** The area that it is drawn with. */
	weight: number;
	count: number;
	parent: Branch | null;
	children: Branch[];
	/** In a comparison: what it gained. */
	change?: number;
}

type Content = Node | string | false | null | undefined | 0;

interface Column<Row> {
	title: string;
	value(row: Row): string | number;
	show?(row: Row): Content;
}

interface View {
	id: string;
	title: string;
	/** The argument is what follows the view's id in the address. */
	draw(argument: string): Content[];
}

interface Finding {
	/** The highest comes first. From 1 it is a fault; below that, mostly a share of the whole. */
	rank: number;
	topic: string;
	fault?: boolean;
	title: string;
	detail?: Content[];
	place?: Place;
	/** What the place is: "Allocated at". */
	placeRole?: string;
	link: string;
}

/** What one document adds to the page. */
interface Part {
	views: View[];
	findings: Finding[];
	figures: [string, string][];
}

/** The address of one of a part's views. */
type Linker = (view: string, argument?: string) => string;
