// The views of a heap's memory and types, and the findings on what holds it.

/** @type {[key: string, title: string, style: string][]} */
const MEMORY_ROWS = [
	["objects", "Objects", "type"],
	["blocks", "Other allocated blocks", "block"],
	["free", "Free, but kept by the allocator", "own"],
	["stacks", "Stacks", "root"],
	["files", "Files, such as code", "library"],
	["other", "Other", "marker"],
];

/** A heap, with what its views look up. */
class HeapIndex {
	/** @param {Heap} heap @param {Linker} link */
	constructor(heap, link) {
		this.heap = heap;
		this.link = link;
		this.types = new Map(heap.names.map((type) => [type.name, type]));
		this.liveBytes = heap.bytes + heap.block_bytes;
	}

	/** @param {string} type */
	nameOf(type) {
		return this.types.get(type)?.familiar || type;
	}

	/** @param {string} type @param {string} text */
	typeLink(type, text = this.nameOf(type)) {
		return html("a", { href: this.link("types", type), title: type }, text);
	}

	/** @param {Group} group */
	contents({ holds }) {
		return html("p", {}, "It holds ", ...[...holds].sort((a, b) => b.bytes - a.bytes).flatMap((share, index) =>
			[index && ", ", `${grouped(share.count)} × `, this.typeLink(share.name), ` (${bytes(share.bytes)})`]));
	}

	/**
	 * The last of the program's own types or closures on the path.
	 * @param {Path} path
	 */
	placeOn(path) {
		return [...path.steps, path].reverse().find((step) => step.line);
	}
}

/** @param {Record<string, number>} memory @param {Unit} unit */
function memoryRows(memory, unit) {
	const parts = MEMORY_ROWS.filter(([key]) => memory[key] > 0).map(([key, title, style]) => {
		const part = html("i", { class: style, title });

		part.style.flexGrow = String(memory[key]);
		return part;
	});

	return html("div", {}, html("div", { class: "stacked" }, ...parts),
		html("dl", { class: "memory" }, ...MEMORY_ROWS.map(([key, title, style]) => html("div", {},
			html("dt", {}, html("i", { class: style }), title), html("dd", {}, unit(memory[key]))))));
}

/** @param {(Amount & {text: string})[]} routes @param {Unit} count @param {Unit} size */
function routeTable(routes, count, size) {
	return table(routes, [
		{ title: "Path from a root", value: (route) => route.text, show: (route) => drawPath(route.text) },
		numberColumn("Count", (route) => route.count, count),
		numberColumn("Bytes", (route) => route.bytes, size),
	], 1);
}

/** @param {HeapIndex} index */
function drawMemory(index) {
	const { heap } = index;

	return [
		heap.memory && section(`Where the ${bytes(heap.memory.resident)} of resident memory is`,
			memoryRows(heap.memory, bytes)),
		section(`What retains the ${bytes(index.liveBytes)} that is allocated`,
			note("Each box contains what would be freed with it. Click one to go down into it."),
			treemap(unpackTree(heap.tree), bytes, (type) => index.typeLink(type, "Paths to this type")),
			foldedNote(heap.tree, bytes)),
	];
}

/** @param {HeapIndex} index @param {string} name */
function drawPathsTo(index, name) {
	const paths = index.heap.paths.find((type) => type.name === name);
	const type = index.types.get(name);
	const others = paths ? paths.count - sum(paths.routes.map((route) => route.count)) : 0;

	return section(`What keeps ${shorten(index.nameOf(name), 100)} alive`,
		html("p", {}, html("code", {}, name), type?.line && ", declared at ", type && drawPlace(type)),
		paths && routeTable(paths.routes, grouped, bytes),
		others && html("p", { class: "note folded" }, `${grouped(others)} more are held in rarer ways.`),
		!paths && (cutNote(index.heap, "paths", "types' paths") || note("There is none in this heap.")),
		(!paths || others) && note("For all paths, give the type to --why."));
}

/** @param {HeapIndex} index @param {string} name  The type whose paths to show, if any. */
function drawTypes(index, name) {
	const { heap } = index;
	/** @type {Column<TypeRow>[]} */
	const columns = [
		{ title: "Name", value: (row) => index.nameOf(row.name), show: (row) => index.typeLink(row.name) },
		numberColumn("Count", (row) => row.count),
		numberColumn("Bytes", (row) => row.bytes, bytes),
		numberColumn("Retained", (row) => row.retained, bytes),
		numberColumn("Leaked", (row) => row.leaked),
	];

	return [
		name && drawPathsTo(index, name),
		!name && heap.why && section("The paths that --why asked for",
			routeTable(heap.why.map((route) => ({ ...route, text: route.path.text })), grouped, bytes),
			cutNote(heap, "why", "paths")),
		section("Objects", note("Choose a type to see its paths from the roots."),
			table(heap.types, columns, 3), cutNote(heap, "types", "types")),
		section("Other allocated blocks", table(heap.blocks, columns, 3), cutNote(heap, "blocks", "names")),
	];
}

/** @param {HeapIndex} index @returns {Finding[]} */
function memoryFindings(index) {
	const { heap, liveBytes, link } = index;
	const free = heap.diagnosis.includes("fragmentation") && heap.memory ? heap.memory.free : 0;
	/** @type {Finding[]} */
	const findings = heap.holders
		.filter((holder, rank) => !rank || holder.bytes >= liveBytes / 50).slice(0, 5).map((holder) => ({
			rank: (sizeWeight(holder.bytes) * holder.bytes) / (liveBytes + free),
			topic: "In use",
			title: `${bytes(holder.bytes)}, ${percent(holder.bytes, liveBytes)} of the heap, is kept by ` +
				(holder.count > 1 ? `${grouped(holder.count)} × ` : "") + shorten(index.nameOf(holder.path.type), 80),
			detail: [html("p", {}, drawPath(holder.path.text), holder.shared && ", and other roots"),
				holder.holds.length > 1 && index.contents(holder)],
			place: index.placeOn(holder.path),
			placeRole: "Declared at",
			link: link("types", holder.path.type),
		}));

	if (free) findings.push({
		rank: free / (liveBytes + free),
		topic: "Fragmentation",
		title: `The program has freed ${bytes(free)} that the allocator (${heap.allocator}) has not given back`,
		link: link("memory"),
	});
	return findings;
}

/** @param {Heap} heap @param {Linker} link @returns {Part} */
function heapPart(heap, link) {
	const index = new HeapIndex(heap, link);
	const tasks = heap.task_groups;
	/** @type {Part} */
	const part = {
		views: [
			{ id: "memory", title: "Memory", draw: () => drawMemory(index) },
			{ id: "leaks", title: "Leaks", draw: (argument) => drawLeaks(index, argument) },
			{ id: "types", title: "Types", draw: (argument) => drawTypes(index, argument) },
		],
		findings: [...leakFindings(index), ...taskFindings(index), ...memoryFindings(index)],
		figures: [["Allocated", bytes(index.liveBytes)], ["Objects", grouped(heap.objects)],
			["Leaked", bytes(heap.leaked_bytes + heap.lost_bytes + sum(abandonedTasks(heap).map((it) => it.bytes)))]],
	};

	if (heap.memory) part.figures.unshift(["Resident", bytes(heap.memory.resident)]);
	if (tasks.length || heap.asked === "tasks")
		part.views.push({ id: "tasks", title: "Tasks", draw: (argument) => drawTasks(heap, argument) });
	return part;
}
