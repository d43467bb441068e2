// Building elements. Texts only ever become text nodes, so a target's names cannot become markup.

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number>} attributes
 * @param {Content[]} contents
 */
function fill(element, attributes, contents) {
	for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
	for (const content of contents) if (content) element.append(content);
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Content} contents
 */
function html(tag, attributes, ...contents) {
	return fill(document.createElement(tag), attributes, contents);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Content} contents
 */
function svg(tag, attributes, ...contents) {
	return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, contents);
}

/** @param {Element} element @param {Content[]} contents */
function replaceContents(element, contents) {
	element.replaceChildren();
	fill(element, {}, contents);
}

/** @param {string} text @param {() => void} action @param {string} [style] */
function button(text, action, style = "") {
	const element = html("button", { type: "button", class: style }, text);

	element.addEventListener("click", action);
	return element;
}

/** @param {string} label @param {(text: string) => void} action  Gets the text in lower case. */
function searchBox(label, action) {
	const box = html("input", { type: "search", placeholder: label, "aria-label": label });

	box.addEventListener("input", () => action(box.value.toLowerCase()));
	return box;
}

/** @param {string} title @param {...Content} contents */
function section(title, ...contents) {
	return html("section", {}, html("h2", {}, title), ...contents);
}

/** @param {...Content} contents */
function note(...contents) {
	return html("p", { class: "note" }, ...contents);
}

/**
 * Draws the first items, and more on request.
 * @template T
 * @param {T[]} items @param {number} step @param {(item: T) => Node} draw @param {Element} parent
 */
function drawInSteps(items, step, draw, parent) {
	let shown = 0;
	const more = button("", showMore, "more");

	function showMore() {
		parent.append(...items.slice(shown, shown + step).map(draw));
		shown += step;
		more.hidden = shown >= items.length;
		more.textContent = `Show more: ${grouped(items.length - shown)} left`;
	}
	showMore();
	return more;
}

/**
 * Cards in steps. The one that the address names is drawn first.
 * @template T
 * @param {T[]} items @param {(item: T) => HTMLElement} draw @param {string} argument
 */
function cards(items, draw, argument) {
	const list = html("div", {});
	const chosen = items[parseInt(argument)];
	const ordered = chosen ? [chosen, ...items.filter((item) => item !== chosen)] : items;
	const more = drawInSteps(ordered, 20, draw, list);

	if (chosen && items.length > 1) list.children[0].classList.add("chosen");
	return html("div", {}, list, more);
}

/**
 * Calls `draw` once the element has a width, and whenever that changes.
 * @param {Element} element @param {() => void} draw
 */
function onWidth(element, draw) {
	let width = 0;

	new ResizeObserver(() => {
		if (!element.clientWidth || element.clientWidth === width) return;
		width = element.clientWidth;
		requestAnimationFrame(draw);
	}).observe(element);
}
