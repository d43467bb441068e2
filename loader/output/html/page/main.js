// Reads the documents, and shows the view that the address names.

/** @param {string} selector @returns {HTMLElement} */
function pageElement(selector) {
	const element = document.querySelector(selector);

	if (element instanceof HTMLElement) return element;
	throw new Error(`the page has no ${selector}`);
}

/** @param {Data[]} documents @returns {((link: Linker) => Part)[]} */
function partMakers(documents) {
	const [first, old, last] = documents;

	if (first.kind === "growth" && old.kind === "old heap" && last.kind === "heap")
		return [(link) => growthPart(first, old, last, link)];
	return documents.flatMap((data) => {
		if (data.kind === "heap") return [(/** @type {Linker} */ link) => heapPart(data, link)];
		if (data.kind !== "profile") return [];
		if (first.kind !== "diff") return [(link) => profilePart(data, link)];

		const before = documents.find((other) => other.kind === "old profile" && other.subject === data.subject);

		if (before?.kind !== "old profile") return [];
		return [(link) => diffPart(data.subject === "cpu" ? cpuDiff(first, before, data) : first, before, data, link)];
	});
}

/**
 * Several parts may have views of one kind. The later ones are numbered.
 * @param {Data[]} documents
 */
function makeParts(documents) {
	/** @type {string[]} */
	const earlier = [];

	return partMakers(documents).map((make) => {
		/** @param {string} id */
		const numberOf = (id) => taken.filter((other) => other === id).length + 1;
		/** @param {string} id */
		const unique = (id) => (numberOf(id) > 1 ? `${id}-${numberOf(id)}` : id);
		const taken = [...earlier];
		const part = make((id, argument) => `#${unique(id)}${argument ? `/${encodeURIComponent(argument)}` : ""}`);

		earlier.push(...part.views.map((view) => view.id));
		part.views = part.views.map(({ id, title, draw }) =>
			({ id: unique(id), title: numberOf(id) > 1 ? `${title} ${numberOf(id)}` : title, draw }));
		return part;
	});
}

/** @param {Data[]} documents */
function describeRuns(documents) {
	const processes = documents.flatMap((data) => data.processes || []);
	const names = [...new Set(processes.map(({ name }) => name))];
	const pids = [...new Set(processes.map(({ pid }) => pid))];
	const started = documents.find((data) => data.started)?.started;
	const compares = ["growth", "diff"].includes(documents[0].kind);
	const title = shorten(names.join(", "), 60) || "Report";

	document.title = `${title} – rcprobe`;
	pageElement("h1").textContent = compares ? `${title}: what changed` : title;
	pageElement("#about").textContent = [
		pids.length > 3 ? `${grouped(pids.length)} processes` : pids.length && `pid ${pids.join(", ")}`,
		started && new Date(started * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
		`rcprobe ${documents[0].version}`,
	].filter(Boolean).join(" · ");
}

/** @param {View[]} views */
function showView(views) {
	const [id, argument = ""] = location.hash.slice(1).split("/");
	const shown = views.find((view) => view.id === id) || views[0];

	for (const chart of Object.values(Chart.instances)) chart.destroy();
	pageElement("nav").replaceChildren(...views.map((view) =>
		html("a", { href: `#${view.id}`, "aria-current": String(view === shown) }, view.title)));
	replaceContents(pageElement("main"), shown.draw(decodeURIComponent(argument)));
}

function startPage() {
	/** @type {Data[]} */
	const documents = [...document.querySelectorAll("script[type='application/json']")]
		.map((script) => JSON.parse(script.textContent || ""));
	const parts = makeParts(documents);
	const views = [
		{ id: "findings", title: "Findings", draw: () => drawFindings(parts, documents) },
		...parts.flatMap((part) => part.views),
	];
	const { style } = document.documentElement;

	describeRuns(documents);
	showView(views);
	addEventListener("hashchange", () => {
		showView(views);
		pageElement("main").focus({ preventScroll: true });
		scrollTo(0, 0);
	});
	addEventListener("keydown", (event) => {
		if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
		event.preventDefault();
		document.querySelector("input")?.focus();
	});
	pageElement("#theme").addEventListener("click", () => {
		const dark = style.colorScheme
			? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;

		style.colorScheme = dark ? "light" : "dark";
		if (Object.keys(Chart.instances).length) showView(views);
	});
}

addEventListener("DOMContentLoaded", startPage);
