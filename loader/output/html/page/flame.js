// A flame graph, with callers above what they call. A click zooms, and a search marks.

const FLAME_ROW = 21;
const MOST_FLAME_BOXES = 3000;

/**
 * The weight under the outermost branches that match.
 * @param {Branch} branch @param {string} text @returns {number}
 */
function matchedWeight(branch, text) {
	if (branch.parent && branch.label.text.toLowerCase().includes(text)) return branch.weight;
	return sum(branch.children.map((child) => matchedWeight(child, text)));
}

/** @param {Branch} branch */
function flameStyle({ label, change, weight }) {
	if (change === undefined) return label.kind;
	return Math.abs(change) < weight / 20 ? "marker" : change > 0 ? "leak" : "library";
}

/** @param {Branch} root @param {PackedTree} packed @param {Unit} unit @param {string} search */
function flameGraph(root, packed, unit, search) {
	const area = html("div", { class: "flame" });
	const status = html("p", { class: "status", "aria-live": "polite" });
	const matched = html("span", { class: "matched", role: "status" });
	const trail = html("div", { class: "trail" });
	const input = searchBox("Search functions and types", (text) => {
		search = text;
		draw();
	});
	let top = root;

	/** @param {Branch} branch */
	function describe({ label, weight, change }) {
		return `${label.text}: ${unit(weight)}, ${percent(weight, root.weight)}` +
			(change === undefined ? "" : `, ${signed(unit)(change)}`) + (label.file ? `, in ${label.file}` : "");
	}

	/** @param {d3.Node<Branch>} node */
	function drawBox({ data, depth, x0, x1 }) {
		const box = button(x1 - x0 > 24 ? data.label.text : "", () => zoom(data), flameStyle(data));

		box.classList.toggle("match", Boolean(search) && data.label.text.toLowerCase().includes(search));
		box.title = describe(data);
		Object.assign(box.style, { left: `${x0}px`, width: `${x1 - x0}px`, top: `${depth * FLAME_ROW}px` });
		for (const event of ["focus", "mouseenter"])
			box.addEventListener(event, () => status.replaceChildren(box.title));
		return box;
	}

	function draw() {
		let least = (2 * top.weight) / area.clientWidth;
		let layout = visibleTree(top, least);

		while (layout.descendants().length > MOST_FLAME_BOXES) layout = visibleTree(top, (least *= 1.5));
		d3.partition().size([area.clientWidth, 1])(layout);

		const boxes = new Map(layout.descendants().map((node) => [node, drawBox(node)]));
		const found = search ? matchedWeight(root, search) : 0;

		walkByArrows(boxes);
		area.replaceChildren(...boxes.values());
		area.style.height = `${(layout.height + 1) * FLAME_ROW}px`;
		area.classList.toggle("searching", Boolean(search));
		trail.replaceChildren(...(top === root ? [] : drawTrail(top, zoom)));
		status.replaceChildren(describe(top));
		matched.textContent = search &&
			`Matched: ${packed.left_out ? "at least " : ""}${percent(found, root.weight)}`;
	}

	/** @param {Branch} branch */
	function zoom(branch) {
		top = branch;
		draw();
		area.querySelector("button")?.focus();
	}

	if (!root.weight) return note("None were seen.");
	input.value = search;
	search = search.toLowerCase();
	onWidth(area, draw);
	area.addEventListener("keydown", (event) => {
		if (event.key === "Escape") zoom(root);
	});
	return html("div", {},
		html("div", { class: "tools" }, input, matched, root.change === undefined
			? legend([["own", "your code"], ["library", "libraries"], ["type", "type or cause"]])
			: legend([["leak", "grew"], ["library", "shrank"], ["marker", "within 5%"]])),
		trail, status, area, foldedNote(packed, unit));
}

/** @param {[string, string][]} entries  Each is a style and its meaning. */
function legend(entries) {
	return html("span", { class: "legend" },
		...entries.map(([style, text]) => html("span", {}, html("i", { class: style }), text)));
}
