// The first view: what was found, the most important first.

/**
 * For ranks: a few kilobytes matter little, however large a share they are.
 * @param {number} size
 */
function sizeWeight(size) {
	return Math.min(1, size / 1e6);
}

/** @param {Finding} finding */
function findingCard({ topic, fault, title, detail = [], place, placeRole = "At", link }) {
	return html("li", { class: `card ${fault ? "fault" : ""}` },
		html("span", { class: "topic" }, topic),
		html("h3", {}, html("a", { href: link }, title)),
		...detail,
		place && placeText(place) && html("p", {}, `${placeRole} `, drawPlace(place)));
}

/** @param {Part[]} parts @param {Data[]} documents */
function drawFindings(parts, documents) {
	const findings = parts.flatMap((part) => part.findings).sort((a, b) => b.rank - a.rank);
	const gaps = new Set(documents.flatMap((data) => data.incomplete));
	const warnings = new Set(documents.flatMap((data) => data.warnings).filter((text) => !gaps.has(text)));
	const list = html("ol", { class: "findings" });
	const more = drawInSteps(findings, 10, findingCard, list);

	return [
		...[...gaps].map((text) => html("p", { class: "warning" }, html("b", {}, "Incomplete: "), text)),
		html("dl", { class: "figures" }, ...parts.flatMap((part) => part.figures).map(([title, value]) =>
			html("div", {}, html("dt", {}, title), html("dd", {}, value)))),
		section("Findings", list, more, !findings.length && html("p", {}, "Nothing stands out.")),
		warnings.size && section("Warnings", ...[...warnings].map((text) => html("p", { class: "warning" }, text))),
	];
}
