// The view and the findings of a run: counts, samples, allocations or copies.

/** @type {Record<Profile["subject"], {title: string, leading: string[]}>} */
const SUBJECTS = {
	counts: { title: "Retains", leading: ["retains", "allocs"] },
	cpu: { title: "CPU time", leading: ["cpu"] },
	samples: { title: "Reference counting", leading: [] },
	allocs: { title: "Allocations", leading: ["live_bytes", "bytes"] },
	copies: { title: "Copies", leading: ["bytes"] },
};

/** @type {Record<string, string>} */
const CAUSES = {
	refcount: "reference counting",
	alloc: "allocation",
	copy: "copying",
	cast: "casts",
	metadata: "type metadata",
	exclusivity: "exclusivity checks",
	kernel: "the kernel",
	other: "all other code",
};

/** @param {Measure} measure */
function unitOf(measure) {
	return measure.unit === "bytes" ? bytes : grouped;
}

/** @param {Profile} profile @param {string} type */
function rowName(profile, type) {
	return (profile.subject === "cpu" && CAUSES[type]) || type;
}

/**
 * The measures that findings are about.
 * @param {Profile} profile
 */
function leadingMeasures({ subject, measures, total }) {
	const { leading } = SUBJECTS[subject];

	return leading.length ? leading.map((name) => measures[name])
		: [Object.values(measures)[total.values.indexOf(Math.max(...total.values))]];
}

/**
 * Reads an address of the form MEASURE/SEARCH, and draws links to the other measures.
 * @param {Profile} profile @param {string} argument @param {(argument: string) => string} link
 */
function chooseMeasure(profile, argument, link) {
	const [name, ...search] = argument.split("/");
	const measures = Object.values(profile.measures);
	const measure = measures.find((each) => each.name === name) || leadingMeasures(profile)[0];
	const chooser = measures.length > 1 && html("nav", { class: "choices", "aria-label": "Measure" },
		...measures.map((each) => html("a", { href: link(each.name), "aria-current": String(each === measure) },
			capitalized(each.label))));

	return { measure, slot: measures.indexOf(measure), search: search.join("/"), chooser };
}

const LINE_COLUMN = { title: "Line", value: placeText, show: drawPlace };

/** @param {Profile} profile @param {string} argument @param {Linker} link */
function drawProfile(profile, argument, link) {
	const { measure, slot, search, chooser } =
		chooseMeasure(profile, argument, (name) => link(profile.subject, name));
	const unit = unitOf(measure);
	const noun = profile.subject === "cpu" ? "cause" : "type";
	/** @type {Column<ProfileRow>} */
	const type = { title: capitalized(noun), value: (row) => rowName(profile, row.type || "") };
	/** @type {Column<ProfileRow>[]} */
	const numbers = [
		...Object.values(profile.measures).map((each, at) =>
			numberColumn(capitalized(each.label), (/** @type {ProfileRow} */ row) => row.values[at], unitOf(each))),
		numberColumn("Share", (row) => row.values[slot], (value) => percent(value, profile.total.values[slot])),
	];

	return [
		chooser,
		note(`${unit(profile.total.values[slot])} in ${profile.duration_s.toFixed(1)} seconds.`),
		profile.estimated && note("Stacks were taken for only some of these, so the figures are estimates."),
		profile.margin && note(profile.margin),
		profile.intervals &&
			timeChart(profile.intervals, measure, slot, unit, (name) => rowName(profile, name)),
		section(`${capitalized(measure.label)} by stack`,
			profile.depth < 2 && note("For whole stacks, record with --stacks."),
			flameGraph(unpackTree(measure.tree), measure.tree, unit, search)),
		profile.depth && section("By line", table(profile.lines, [LINE_COLUMN, ...numbers], 1 + slot),
			cutNote(profile, "lines", "lines")),
		section(`By ${noun}`, table(profile.types, [type, ...numbers], 1 + slot), cutNote(profile, "types", "types")),
		profile.depth && section(`By line and ${noun}`,
			table(profile.sites, [LINE_COLUMN, type, ...numbers], 2 + slot), cutNote(profile, "sites", "rows")),
	];
}

/** @param {Profile} profile @param {Measure} measure @param {Linker} link @returns {Finding[]} */
function measureFindings(profile, measure, link) {
	const slot = Object.values(profile.measures).indexOf(measure);
	const total = profile.total.values[slot];
	const unit = unitOf(measure);
	const leads = measure === leadingMeasures(profile)[0];
	const whole = profile.subject === "cpu" ? "CPU time" : `the ${measure.label}`;
	const lines = profile.lines.filter((row) => !row.unplaced && row.values[slot]);
	const placed = sum(lines.map((row) => row.values[slot]));
	/** @param {ProfileRow[]} rows */
	const biggest = (rows) => rows.filter((row) => row.values[slot])
		.sort((a, b) => b.values[slot] - a.values[slot]).slice(0, 3);

	return biggest(placed > total / 4 ? lines : profile.types)
		.filter((row, rank) => !rank || row.values[slot] >= total / 20).map((row) => {
			const value = row.values[slot];
			const name = lineText(row) || row.function || rowName(profile, row.type || "");
			const types = biggest(profile.sites.filter((site) => site.values[slot] >= value / 100 &&
				site.function === row.function && site.file === row.file && site.line === row.line));
			const parts = types.map((site) =>
				`${shorten(rowName(profile, site.type || ""), 100)} ${percent(site.values[slot], value)}`);
			const amount = profile.subject === "cpu" ? counted(value, "sample") : unit(value);
			// Reference counting is a part of the CPU time, so it is ranked by its share of that.
			const share = value / (profile.subject === "samples" ? profile.samples : total);

			return {
				rank: share * (leads ? 0.45 : 0.15) * (measure.unit === "bytes" ? sizeWeight(value) : 1),
				topic: profile.subject === "cpu" ? "CPU time" : capitalized(measure.label),
				title: `${shorten(name, 100)} accounts for ${percent(value, total)} of ${whole}: ` +
					(profile.estimated || profile.margin ? "about " : "") + amount,
				detail: [types.length && html("p", {}, "Of that: ", parts.join(", "))],
				place: row,
				link: link(profile.subject, `${measure.name}/${row.function || row.type}`),
			};
		});
}

/** @param {Profile} profile @param {Linker} link @returns {Part} */
function profilePart(profile, link) {
	const { subject } = profile;
	const measures = leadingMeasures(profile);
	/** @param {Measure} measure */
	const totalOf = (measure) => profile.total.values[Object.values(profile.measures).indexOf(measure)];

	return {
		views: [
			...historyViews(profile),
			{ id: subject, title: SUBJECTS[subject].title, draw: (argument) => drawProfile(profile, argument, link) },
		],
		findings: profile.suspects ? suspectFindings(profile.suspects, link)
			: measures.flatMap((measure) => measureFindings(profile, measure, link)),
		figures: subject === "samples"
			? [["Reference counting", `${percent(sum(profile.total.values), profile.samples)} CPU`]]
			: measures.map((measure) => [capitalized(measure.label), unitOf(measure)(totalOf(measure))]),
	};
}
