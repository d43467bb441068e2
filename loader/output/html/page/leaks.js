// Cycles and lost memory: their view and their findings.

/**
 * Cycles and lost groups together, the most bytes first.
 * @param {Heap} heap
 */
function allLeaks(heap) {
	return [...heap.leaks, ...heap.lost].sort((a, b) => b.bytes - a.bytes);
}

/** @param {HeapIndex} index @param {Leak} leak */
function leakTitle(index, leak) {
	const { nodes } = leak.graph;

	if (!leak.cycle)
		return `Nothing points to ${grouped(leak.count)} × ${shorten(index.nameOf(nodes[0].type), 80)}: ` +
			`${bytes(leak.bytes)} lost`;
	return `${counted(leak.count, `${leak.certainty === "certain" ? "" : "probable "}cycle`)} through ` +
		`${shorten(index.nameOf(nodes[0].type), 80)} leak${leak.count === 1 ? "s" : ""} ${bytes(leak.bytes)}`;
}

/**
 * Where it was allocated, or else the closure or the class that is in it.
 * @param {Leak} leak
 */
function leakPlace(leak) {
	const members = leak.graph.nodes.filter((node) => node.leaked && node.line);
	const closure = members.find((node) => node.function);

	if (leak.place) return { place: leak.place, placeRole: "Allocated at" };
	return { place: closure || members[0], placeRole: closure ? "Captured at" : "Declared at" };
}

/** @param {HeapIndex} index @param {Leak} leak @param {string} [change]  What a comparison adds. */
function leakCard(index, leak, change) {
	const { place, placeRole } = leakPlace(leak);

	return html("article", { class: "card fault" },
		html("h3", {}, leakTitle(index, leak)),
		change && html("p", {}, change),
		leak.cycle && html("p", {}, drawPath(leak.cycle)),
		index.contents(leak),
		place && html("p", {}, `${placeRole} `, drawPlace(place)),
		html("div", { class: "beside" }, leakGraph(leak.graph, (type) => index.nameOf(type)),
			leak.stack?.length && drawStack("The stack that allocated it", leak.stack, leak.place)),
		leak.stack && !leak.stack.length && note("Its allocation was not seen."));
}

/** @param {HeapIndex} index @param {string} argument */
function drawLeaks(index, argument) {
	const { heap } = index;
	const leaks = allLeaks(heap);
	const suppressed = heap.totals.suppressed + heap.totals.suppressed_lost;
	const abandoned = abandonedTasks(heap).length;

	return [section("Leaks",
		!leaks.length && html("p", {}, "No cycle is leaked, and nothing is lost."),
		abandoned && html("p", {}, html("a", { href: index.link("tasks") }, "Some tasks are abandoned.")),
		leaks.length && note("Each drawing is one example. Red is the leak, and grey is some of what it holds. ",
			!leaks[0].stack && "For the stacks that allocated them, use leaks --stacks."),
		cards(leaks, (leak) => leakCard(index, leak), argument),
		cutNote(heap, "leaks", "kinds of cycle"), cutNote(heap, "lost", "lost types"),
		suppressed && note(`${counted(suppressed, "kind")} of leak suppressed.`))];
}

/** @param {HeapIndex} index @returns {Finding[]} */
function leakFindings(index) {
	const asked = index.heap.asked === "leaks";

	if (asked && !allLeaks(index.heap).length && !abandonedTasks(index.heap).length)
		return [{ rank: 1, topic: "Leaks", title: "No leak was found", link: index.link("leaks") }];
	return allLeaks(index.heap).map((leak, number) => {
		const share = leak.bytes / index.liveBytes;
		// System libraries lose a few small blocks.
		const fault = leak.runtime !== null || leak.bytes >= 65536;

		return {
			rank: share + (!fault ? 0 : asked ? 1 : 0.3),
			topic: leak.cycle ? "Leak" : "Lost",
			fault,
			title: leakTitle(index, leak),
			detail: [leak.cycle && html("p", {}, drawPath(leak.cycle))],
			...leakPlace(leak),
			link: index.link("leaks", String(number)),
		};
	});
}
