// A leak as a drawing: a tree from its first object, with the references that close its cycles.

const NODE = { width: 216, height: 44, across: 244, down: 92 };
/** Between the references that go back up, which are drawn down the left side. */
const LANE = 22;

/** @typedef {Leak["graph"]["edges"][number]} Edge */

/** @param {Edge} edge */
function edgeText({ name, guessed, skipped }) {
	return name + (guessed && name !== "?" ? " (guessed)" : "") + (skipped ? `, ${grouped(skipped)} more` : "");
}

/**
 * @param {string} outline @param {Edge} edge @param {boolean} inCycle
 * @param {Record<string, string | number>} label  Where its name goes.
 */
function drawEdge(outline, edge, inCycle, label) {
	return svg("g", { class: `edge ${inCycle ? "cycle" : ""} ${edge.guessed ? "guessed" : ""}` },
		svg("title", {}, edgeText(edge)), svg("path", { d: outline }), svg("text", label, shorten(edgeText(edge), 28)));
}

/**
 * An arrow's head at the end of an outline.
 * @param {boolean} down  Or else to the right.
 */
function arrowHead(down) {
	return down ? "m-4,-7 l4,7 l4,-7" : "m-7,-4 l7,4 l-7,4";
}

/** @param {Leak["graph"]} graph @param {(type: string) => string} nameOf */
function leakGraph({ nodes, edges }, nameOf) {
	// Nodes are numbered in the order of their discovery, so these edges make a tree.
	const forward = nodes.map((_, to) => edges.find((edge) => edge.to === to && edge.from < to));
	const layout = d3.tree().nodeSize([NODE.across, NODE.down]).separation(() => 1)(
		d3.hierarchy(0, (from) => forward.flatMap((edge) => (edge?.from === from ? [edge.to] : []))));
	const spots = layout.descendants().sort((a, b) => a.data - b.data);
	const back = edges.filter((edge) => !forward.includes(edge));
	const leftmost = Math.min(...spots.map((spot) => spot.x)) - NODE.width / 2;
	const left = leftmost - LANE * back.length - 4;
	const width = Math.max(...spots.map((spot) => spot.x)) + NODE.width / 2 + 100 - left;
	const height = layout.height * NODE.down + NODE.height + (back.length ? 40 : 6);

	const downward = forward.map((edge) => {
		if (!edge) return null;

		const [from, to] = [spots[edge.from], spots[edge.to]];
		const start = from.y + NODE.height;

		return drawEdge(`M${from.x},${start} v20 H${to.x} V${to.y - 1} ${arrowHead(true)}`, edge,
			nodes[edge.to].leaked, { x: to.x + 9, y: to.y - 11 });
	});
	const upward = back.map((edge, lane) => {
		const [from, to] = [spots[edge.from], spots[edge.to]];
		const earlier = back.slice(0, lane).filter((other) => spots[other.from].y === from.y).length;
		const x = from.x - NODE.width / 2 + 10;
		const y = from.y + NODE.height + 9 + 13 * earlier;
		const outline = `M${x},${from.y + NODE.height} V${y} H${leftmost - LANE * (lane + 1)} ` +
			`V${to.y + NODE.height / 2} H${to.x - NODE.width / 2 - 1} ${arrowHead(false)}`;

		return drawEdge(outline, edge, true, { x: x + 5, y: y + 5 });
	});
	const boxes = nodes.map((node, index) => {
		const name = node.function || nameOf(node.type);
		const size = bytes(node.size);
		const { x, y } = spots[index];

		return svg("g", { class: `node ${node.leaked ? "cycle" : ""}`, transform: `translate(${x},${y})` },
			svg("title", {}, `${node.type}, which retains ${bytes(node.retained)}\n${placeText(node)}`),
			svg("rect", { x: -NODE.width / 2, width: NODE.width, height: NODE.height, rx: 7 }),
			svg("text", { y: 18 }, shorten(name, 28)),
			svg("text", { y: 35, class: "small" }, shorten([size, lineText(node)].filter(Boolean).join(" · "), 34)));
	});

	return html("div", { class: "scroll drawing", tabindex: 0 }, svg("svg",
		{ width, height, viewBox: `${left} -3 ${width} ${height}`, role: "img", "aria-label": "One example" },
		...upward, ...downward, ...boxes));
}
