// Numbers, places, paths and stacks as people read them.

/** @typedef {(value: number) => string} Unit */

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @type {Unit} */
function grouped(value) {
	return GROUPED.format(value);
}

/** @type {Unit} */
function bytes(value) {
	const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
	let power = 0;

	while (Math.abs(value) >= 999.5 * 1000 ** power) power++;
	return `${power ? (value / 1000 ** power).toPrecision(3) : Math.round(value)} ${units[power]}`;
}

/** @param {Unit} unit @returns {Unit} */
function signed(unit) {
	return (value) => (value > 0 ? "+" : value < 0 ? "−" : "") + unit(Math.abs(value));
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
	return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
	return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number[]} values */
function sum(values) {
	return values.reduce((total, value) => total + value, 0);
}

/** @param {string} text @param {number} length */
function shorten(text, length) {
	const tail = Math.floor(length / 3);

	return text.length <= length ? text : `${text.slice(0, length - tail - 1)}…${text.slice(-tail)}`;
}

/** @param {string} text */
function capitalized(text) {
	return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * `main.swift:12`, or empty.
 * @param {Place} place
 */
function lineText(place) {
	if (!place.file || !place.line) return "";
	return `${place.approximate ? "~" : ""}${place.file.split("/").pop()}:${place.line}`;
}

/** @param {Place} place */
function placeText(place) {
	return `${lineText(place)} ${place.function || ""}`.trim();
}

/** @param {Place} place */
function drawPlace(place) {
	const line = lineText(place);

	return html("code", { class: "place" },
		line && html("b", { title: `${place.file}:${place.line}` }, line), line && " ", place.function);
}

/** @param {string} text  Steps with arrows between them. */
function drawPath(text) {
	return html("code", { class: "path" }, ...text.split(" -> ").flatMap((step, index) =>
		[index && html("span", { class: "arrow" }, " → "), step]));
}

/** @param {string} title @param {Place[]} stack @param {Place} [marked]  The frame to look at. */
function drawStack(title, stack, marked) {
	const frames = html("ol", { class: "stack" });
	const at = stack.findIndex((frame) => marked && placeText(frame) === placeText(marked));
	const more = drawInSteps(stack, Math.max(8, at + 3), (frame) =>
		html("li", { class: frame === stack[at] ? "marked" : "" }, drawPlace(frame)), frames);

	return html("div", {}, html("h4", {}, title), frames, more);
}

/**
 * Says so if a list was cut.
 * @param {Base} data @param {string} key @param {string} noun
 */
function cutNote(data, key, noun) {
	const kept = Reflect.get(data, key)?.length || 0;

	return data.totals[key] > kept && html("p", { class: "note folded" },
		`To stay small, this page has ${grouped(kept)} of the ${grouped(data.totals[key])} ${noun}.`);
}
