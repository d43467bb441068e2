// What retains the memory, as boxes within boxes. A click goes down into one.

const TILE_HEADING = 20;

/**
 * The style of a tile: all that is under a leak is leaked.
 * @param {Branch} branch
 */
function tileStyle(branch) {
	for (let at = /** @type {Branch | null} */ (branch); at; at = at.parent)
		if (at.label.kind === "leak") return "leak";
	return branch.label.kind;
}

/**
 * @param {Branch} root
 * @param {Unit} unit
 * @param {(type: string) => Content} linkToType
 */
function treemap(root, unit, linkToType) {
	const area = html("div", { class: "treemap" });
	const trail = html("div", { class: "trail" });
	const status = html("p", { class: "status", "aria-live": "polite" });
	const list = html("div", {});
	let top = root;

	/** @param {Branch} branch */
	function describe({ label, weight, count, change }) {
		return `${label.text}: ${unit(weight)}, ${percent(weight, root.weight)}` +
			(count ? `, ${grouped(count)} of them` : "") +
			(change === undefined || change === weight ? "" : `; ${unit(change)} with what shrank`);
	}

	/** @param {d3.Node<Branch>} node */
	function drawTile({ data, x0, x1, y0, y1 }) {
		const tile = button("", () => zoom(data), tileStyle(data));

		if (x1 - x0 > 44 && y1 - y0 >= TILE_HEADING)
			tile.append(html("span", {}, data.label.text), x1 - x0 > 150 ? html("b", {}, unit(data.weight)) : "");
		tile.title = describe(data);
		Object.assign(tile.style,
			{ left: `${x0}px`, top: `${y0}px`, width: `${x1 - x0}px`, height: `${y1 - y0}px` });
		for (const event of ["focus", "mouseenter"])
			tile.addEventListener(event, () => status.replaceChildren(tile.title));
		return tile;
	}

	function draw() {
		const layout = visibleTree(top, top.weight / 2000);

		layout.eachBefore((node) => node.children?.sort((a, b) => b.value - a.value));
		d3.treemap().size([area.clientWidth, area.clientHeight]).round(true)
			.paddingInner(2).paddingOuter(3).paddingTop(TILE_HEADING)(layout);

		const tiles = new Map(layout.descendants()
			.filter((node) => node.x1 - node.x0 > 3 && node.y1 - node.y0 > 3)
			.map((node) => [node, drawTile(node)]));

		walkByArrows(tiles);
		area.replaceChildren(...tiles.values());
		replaceContents(trail, [...drawTrail(top, zoom), top.label.type && linkToType(top.label.type)]);
		status.replaceChildren(describe(top));
		replaceContents(list, [top.children.length && table(top.children, [
			{
				title: `Held by ${shorten(top.label.text, 40)}`,
				value: (branch) => branch.label.text,
				show: (branch) => button(branch.label.text, () => zoom(branch), "link"),
			},
			numberColumn("Retained", (branch) => branch.weight, unit),
		], 1)]);
	}

	/** @param {Branch} branch */
	function zoom(branch) {
		top = branch;
		draw();
		area.querySelector("button")?.focus();
	}

	if (!root.weight) return note("Nothing.");
	onWidth(area, draw);
	area.addEventListener("keydown", (event) => {
		if (event.key === "Escape") zoom(top.parent || root);
	});
	return html("div", {},
		html("div", { class: "tools" }, trail,
			legend([["root", "roots"], ["type", "objects"], ["block", "other blocks"], ["leak", "leaked"]])),
		area, status, list);
}
