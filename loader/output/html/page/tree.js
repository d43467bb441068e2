// Weighted trees, and what flame graphs and treemaps have in common.

/** @param {PackedTree} packed */
function unpackTree({ boxes, labels }) {
	/** @type {Branch[]} */
	const open = [];

	for (let at = 0; at < boxes.length; at += 4) {
		const depth = boxes[at];
		const parent = open[depth - 1] || null;

		open[depth] = {
			label: labels[boxes[at + 1]], weight: boxes[at + 2], count: boxes[at + 3], parent, children: [],
		};
		parent?.children.push(open[depth]);
	}
	return open[0];
}

/**
 * Sets each branch's change against the old branches that have the same labels on their way.
 * @param {Branch[]} siblings @param {Branch[]} old @param {number} scale  For the old weights.
 */
function compareTrees(siblings, old, scale) {
	/** @type {Map<string, Branch[]>} */
	const byLabel = new Map();
	/** @param {Branch} branch */
	const keyOf = ({ label }) => `${label.text}\n${label.type}`;

	for (const branch of old) byLabel.set(keyOf(branch), [...(byLabel.get(keyOf(branch)) || []), branch]);
	for (const branch of siblings) {
		const match = byLabel.get(keyOf(branch))?.shift();

		branch.change = branch.weight - Math.round(scale * (match?.weight || 0));
		compareTrees(branch.children, match?.children || [], scale);
	}
}

/**
 * Keeps what grew, in a tree that was compared. Growth in one place counts though another shrank.
 * @param {Branch} branch
 */
function keepGrowth(branch) {
	for (const child of branch.children) keepGrowth(child);
	branch.children = branch.children.filter((child) => child.weight > 0);
	branch.weight = Math.max(branch.change || 0, sum(branch.children.map((child) => child.weight)));
	branch.count = 0;
	return branch;
}

/**
 * The part that is big enough to draw, for d3's layouts.
 * @param {Branch} root @param {number} least  The lightest weight that is kept.
 */
function visibleTree(root, least) {
	return d3.hierarchy(root, (branch) => branch.children.filter((child) => child.weight >= least))
		.eachBefore((node) => {
			node.value = node.data.weight;
		});
}

/**
 * Buttons for the way from the root.
 * @param {Branch} branch @param {(to: Branch) => void} zoom
 */
function drawTrail(branch, zoom) {
	const steps = [];

	for (let at = /** @type {Branch | null} */ (branch); at; at = at.parent) {
		const to = at;

		steps.unshift(button(shorten(to.label.text, 48), () => zoom(to)));
	}
	return steps;
}

/**
 * Makes one tab stop of the boxes. The arrows move to a parent, a child or a neighbour.
 * @param {Map<d3.Node<Branch>, HTMLElement>} boxes
 */
function walkByArrows(boxes) {
	const nodes = [...boxes.keys()];

	for (const [node, box] of boxes) {
		box.tabIndex = node === nodes[0] ? 0 : -1;
		box.addEventListener("keydown", (event) => {
			const row = nodes.filter((other) => other.depth === node.depth);
			/** @type {Record<string, d3.Node<Branch> | null | undefined>} */
			const targets = {
				ArrowUp: node.parent,
				ArrowDown: nodes.find((other) => other.parent === node),
				ArrowLeft: row[row.indexOf(node) - 1],
				ArrowRight: row[row.indexOf(node) + 1],
			};
			const target = targets[event.key];

			if (event.key in targets) event.preventDefault();
			if (target) boxes.get(target)?.focus();
		});
	}
}

/** @param {PackedTree} packed @param {Unit} unit */
function foldedNote(packed, unit) {
	return packed.left_out > 0 && html("p", { class: "note folded" },
		`To stay small, this page sums the branches of less than ${unit(packed.least)} into one box under ` +
		`each parent. That is ${unit(packed.left_out)}, or ${percent(packed.left_out, packed.boxes[2])}.`);
}
