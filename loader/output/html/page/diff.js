// What changed between two runs, in the view of one.

/** @param {Change} change @param {Measure} measure */
function changeOf(change, { name }) {
	return change.new[name] - change.old[name];
}

/** @param {Diff} diff @param {Profile} old @param {Measure} measure @param {string} search */
function changedFlames(diff, old, measure, search) {
	const root = unpackTree(measure.tree);
	const before = old.measures[measure.name].tree;
	const unit = unitOf(measure);

	compareTrees([root], [unpackTree(before)], diff.per ? diff.per.new / diff.per.old : 1);
	return section(`${capitalized(measure.label)} of the new run, by stack`,
		flameGraph(root, measure.tree, unit, search),
		before.left_out && html("p", { class: "note folded" },
			`A box's growth may be up to ${unit(before.least)} too high: smaller old ones were summed.`));
}

/**
 * @param {Diff} diff @param {Profile} old @param {Profile} profile @param {string} argument
 * @param {Linker} link
 */
function drawChanges(diff, old, profile, argument, link) {
	const { measure, search, chooser } = chooseMeasure(profile, argument, (name) => link(profile.subject, name));
	const unit = unitOf(measure);
	/** @type {Column<Change>} */
	const type = { title: "Type", value: (row) => row.name || row.type || "" };
	/** @type {Column<Change>[]} */
	const numbers = [
		numberColumn("Old", (row) => row.old[measure.name], unit),
		numberColumn("New", (row) => row.new[measure.name], unit),
		numberColumn("Change", (row) => changeOf(row, measure), signed(unit)),
	];

	return [
		chooser,
		diff.per && note(`The old figures are scaled from ${grouped(diff.per.old)} units of work ` +
			`to the new run's ${grouped(diff.per.new)}.`),
		profile.samples && note("These are samples: a change of less than twice the square root of its " +
			"count may be chance."),
		changedFlames(diff, old, measure, search),
		section("By type", table(diff.types, [type, ...numbers], 3), cutNote(diff, "types", "types")),
		section("By line and type", old.depth && profile.depth
			? table(diff.sites, [LINE_COLUMN, type, ...numbers], 4)
			: note("To see which lines changed, record both with --sites."), cutNote(diff, "sites", "rows")),
	];
}

/** @param {Diff} diff @param {Profile} profile @param {Measure} measure @param {number} weight @param {Linker} link */
function changeFindings(diff, profile, measure, weight, link) {
	const unit = unitOf(measure);
	const rows = (diff.sites.length ? diff.sites : diff.types).filter((row) => changeOf(row, measure));
	/**
	 * What grew matters more than what shrank.
	 * @param {Change} row
	 */
	const size = (row) => Math.max(changeOf(row, measure), -changeOf(row, measure) / 2);
	const moved = sum(rows.map(size));

	return rows.sort((a, b) => size(b) - size(a)).slice(0, 4)
		.filter((row, rank) => !rank || size(row) >= moved / 50).map((row) => {
			const grew = changeOf(row, measure) > 0;

			return {
				rank: (weight * size(row)) / moved,
				topic: grew ? "Grew" : "Shrank",
				fault: grew,
				title: `${capitalized(measure.label)} of ${shorten(row.name || row.type || "", 100)} ` +
					`${grew ? "rose" : "fell"} from ${unit(row.old[measure.name])} to ${unit(row.new[measure.name])}`,
				place: row,
				link: link(profile.subject, `${measure.name}/${row.function || row.name}`),
			};
		});
}

/** @param {Diff} diff @param {Profile} old @param {Profile} profile @param {Linker} link @returns {Part} */
function diffPart(diff, old, profile, link) {
	const measures = leadingMeasures(profile);

	return {
		views: [{
			id: profile.subject,
			title: SUBJECTS[profile.subject].title,
			draw: (argument) => drawChanges(diff, old, profile, argument, link),
		}],
		findings: measures.flatMap((measure, rank) => changeFindings(diff, profile, measure, rank ? 0.5 : 1, link)),
		figures: Object.values(profile.measures).map((measure) =>
			[capitalized(measure.label), signed(unitOf(measure))(changeOf(diff.total, measure))]),
	};
}

/**
 * The same for CPU time, which only the two runs' own documents have.
 * @param {Diff} diff @param {Profile} old @param {Profile} profile @returns {Diff}
 */
function cpuDiff(diff, old, profile) {
	/** @param {ProfileRow[]} before @param {ProfileRow[]} after */
	function join(before, after) {
		/** @type {Map<string, Change>} */
		const changes = new Map();

		// Lines move between builds, so rows are matched by function.
		for (const row of [...after, ...before]) {
			const key = `${row.function}\n${row.type}`;

			if (!changes.has(key))
				changes.set(key, { ...row, type: rowName(profile, row.type || ""), old: { cpu: 0 }, new: { cpu: 0 } });
		}
		for (const [side, rows] of /** @type {const} */ ([["old", before], ["new", after]]))
			for (const row of rows) {
				const change = changes.get(`${row.function}\n${row.type}`);
				const scale = side === "old" && diff.per ? diff.per.new / diff.per.old : 1;

				if (change) change[side].cpu += Math.round(scale * row.values[0]);
			}
		return [...changes.values()];
	}

	return {
		...diff,
		totals: {},
		total: join([old.total], [profile.total])[0],
		types: join(old.types, profile.types),
		sites: join(old.sites, profile.sites),
	};
}
