// What grew between two heaps, in the views of one.

/**
 * The leaks that are bigger than they were.
 * @param {Heap} old @param {Heap} heap
 */
function grownLeaks(old, heap) {
	/** @param {Leak} leak */
	const keyOf = (leak) => JSON.stringify([leak.name,
		[...new Set(leak.graph.nodes.filter((node) => node.leaked).map((node) => node.type))].sort(),
		leak.cycle?.replace(/\[.*?\]/g, "")]);
	/** @type {Map<string, {leak: Leak} & Amount>} */
	const changes = new Map();

	for (const side of [heap, old])
		for (const leak of allLeaks(side)) {
			const change = changes.get(keyOf(leak)) || { leak, count: 0, bytes: 0 };

			change.count += side === heap ? leak.count : -leak.count;
			change.bytes += side === heap ? leak.bytes : -leak.bytes;
			changes.set(keyOf(leak), change);
		}
	return [...changes.values()].filter((change) => change.bytes > 0).sort((a, b) => b.bytes - a.bytes);
}

/** @param {Growth} growth @param {Heap} old @param {HeapIndex} index */
function drawMemoryGrowth(growth, old, index) {
	const root = unpackTree(index.heap.tree);

	compareTrees([root], [unpackTree(old.tree)], 1);
	return [
		growth.memory && section(`Resident memory: ${signed(bytes)(growth.memory.resident)}`,
			memoryRows(growth.memory, signed(bytes))),
		section("What retains the memory that was gained",
			treemap(keepGrowth(root), signed(bytes), (type) => index.typeLink(type, "Paths to this type")),
			old.tree.left_out && html("p", { class: "note folded" },
				`A box's growth may be up to ${bytes(old.tree.least)} too high: smaller old ones were summed.`),
			foldedNote(index.heap.tree, bytes)),
	];
}

/** @param {Growth} growth @param {HeapIndex} index @param {string} name */
function drawTypeGrowth(growth, index, name) {
	const routes = [...growth.types, ...growth.blocks].find((row) => row.name === name)?.held_by || [];
	/** @type {Column<TypeGrowth>[]} */
	const columns = [
		{ title: "Name", value: (row) => index.nameOf(row.name), show: (row) => index.typeLink(row.name) },
		numberColumn("Old count", (row) => row.before.count),
		numberColumn("New count", (row) => row.after.count),
		numberColumn("Change", (row) => row.count, signed(grouped)),
		numberColumn("Bytes", (row) => row.bytes, signed(bytes)),
	];

	return [
		routes.length && section(`Where ${shorten(index.nameOf(name), 100)} grew`, routeTable(
			routes.map((route) => ({ ...route, text: route.path.text })), signed(grouped), signed(bytes))),
		name && drawPathsTo(index, name),
		section("Objects", table(growth.types, columns, 4), cutNote(growth, "types", "types")),
		section("Other allocated blocks", table(growth.blocks, columns, 4), cutNote(growth, "blocks", "names")),
	];
}

/** @param {Growth} growth @param {HeapIndex} index @param {number} gained @returns {Finding[]} */
function growthFindings(growth, index, gained) {
	const grown = [...growth.types, ...growth.blocks].filter((row) => row.bytes > 0)
		.sort((a, b) => b.bytes - a.bytes);
	/** @type {Finding[]} */
	const findings = grown.filter((row, rank) => !rank || row.bytes >= gained / 100).slice(0, 6).map((row) => ({
		rank: row.bytes / gained,
		topic: "Grew",
		title: `${shorten(index.nameOf(row.name), 100)} grew by ${bytes(row.bytes)}, ` +
			`from ${grouped(row.before.count)} to ${grouped(row.after.count)}`,
		detail: row.held_by.slice(0, 1).map(({ path }) => html("p", {}, drawPath(path.text))),
		place: row.held_by.length ? index.placeOn(row.held_by[0].path) : undefined,
		placeRole: "Declared at",
		link: index.link("types", row.name),
	}));

	if (growth.memory && growth.diagnosis.includes("fragmentation")) findings.push({
		rank: growth.memory.free / gained,
		topic: "Fragmentation",
		title: `The allocator keeps ${bytes(growth.memory.free)} more of what the program has freed`,
		link: index.link("memory"),
	});
	return findings;
}

/** @param {Growth} growth @param {Heap} old @param {Heap} heap @param {Linker} link @returns {Part} */
function growthPart(growth, old, heap, link) {
	const index = new HeapIndex({ ...heap, names: [...old.names, ...heap.names] }, link);
	const gained = sum([...growth.types, ...growth.blocks].map((row) => Math.max(row.bytes, 0))) || 1;
	const leaks = grownLeaks(old, heap);
	const tasks = growth.task_groups;
	/** @param {Amount} change */
	const changeText = (change) =>
		`Since the old heap: ${signed(grouped)(change.count)}, and ${signed(bytes)(change.bytes)}.`;
	/** @type {Part} */
	const part = {
		views: [
			{ id: "memory", title: "Memory", draw: () => drawMemoryGrowth(growth, old, index) },
			{
				id: "leaks",
				title: "Leaks",
				draw: (argument) => [section("Leaks that grew", !leaks.length && note("None."),
					cards(leaks, (change) => leakCard(index, change.leak, changeText(change)), argument),
					cutNote(heap, "leaks", "kinds of cycle"), cutNote(heap, "lost", "lost types"))],
			},
			{ id: "types", title: "Types", draw: (argument) => drawTypeGrowth(growth, index, argument) },
		],
		findings: [
			...leaks.map((change, number) => ({
				rank: change.bytes / gained + (change.leak.runtime === null ? 0 : 0.1),
				topic: "Leak grew",
				fault: true,
				title: leakTitle(index, change.leak),
				detail: [html("p", {}, changeText(change))],
				...leakPlace(change.leak),
				link: link("leaks", String(number)),
			})),
			...tasks.filter((group) => group.count > 0).slice(0, 3).map((group, number) => ({
				rank: group.bytes / gained,
				topic: "Tasks",
				fault: group.abandoned,
				title: taskTitle(group, signed(grouped)),
				place: group,
				link: link("tasks", String(number)),
			})),
			...growthFindings(growth, index, gained),
		],
		figures: [
			["Allocated", signed(bytes)(index.liveBytes - old.bytes - old.block_bytes)],
			["Objects", signed(grouped)(heap.objects - old.objects)],
		],
	};

	if (!old.memory !== !heap.memory)
		growth.warnings.push("Only one of the heaps was recorded with its blocks, so their sizes differ by those.");
	if (growth.memory) part.figures.unshift(["Resident", signed(bytes)(growth.memory.resident)]);
	if (tasks.length) part.views.push({
		id: "tasks",
		title: "Tasks",
		draw: (argument) => [section("Tasks whose number changed",
			cards(tasks, (group) => taskCard(group, signed(grouped), signed(bytes)), argument),
			cutNote(growth, "task_groups", "groups of tasks"))],
	});
	return part;
}
