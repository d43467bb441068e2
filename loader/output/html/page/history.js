// The view and the findings of `rcprobe history`.

/** @param {Suspect} suspect */
function suspectTitle({ objects, type, event }) {
	return `${grouped(objects)} × ${shorten(type, 100)} ${objects === 1 ? "was" : "were"} ` +
		`${event === "alloc" ? "made" : "retained"} here and never released`;
}

/** @param {Suspect} suspect */
function suspectEvidence({ alternative, freed }) {
	if (alternative) return note("Only if the release that it was paired with belongs to another suspect.");
	return freed && note(`${counted(freed, "other")} gave this reference back.`);
}

/** @param {Profile} profile @param {string} argument */
function drawHistory(profile, argument) {
	const { suspects = [], survivors = [], shared = [], timeline, object } = profile;

	return [
		timeline && section(`The life of ${object?.address}`, table(timeline, /** @type {Column<ObjectEvent>[]} */ ([
			numberColumn("Time", (event) => -event.time_s, (time) => `${(-time).toFixed(6)} s`),
			{ title: "Event", value: (event) => event.event },
			{ title: "Count", value: (event) => String(event.count ?? "") },
			{ title: "Thread", value: (event) => String(event.thread) },
			LINE_COLUMN,
		]), 0), cutNote(profile, "timeline", "events")),
		section("References that were never given back, likeliest first",
			!suspects.length && note("None."),
			cards(suspects, (suspect) => html("article",
				{ class: `card ${suspect.verdict === "Possible" ? "" : "fault"}` },
				html("h3", {}, `${suspect.verdict}: ${suspectTitle(suspect)}`), suspectEvidence(suspect),
				drawStack("Stack", suspect.stack, suspect.site)), argument),
			cutNote(profile, "suspects", "suspects")),
		section("Objects still alive, by where they were made", table(survivors, [
			{ title: "Type", value: (group) => group.type },
			{ title: "Made at", value: (group) => (group.site ? placeText(group.site) : "before the run") },
			numberColumn("Alive", (group) => group.count),
			numberColumn("Freed", (group) => group.freed),
		], 2), cutNote(profile, "survivors", "groups")),
		shared.length && section("Objects that several threads retain", table(shared, [
			{ title: "Object", value: (row) => `${row.type} ${row.address}` },
			{ title: "Busiest line", value: (row) => placeText(row.sites[0] || {}) },
			numberColumn("Threads", (row) => row.threads.length),
			numberColumn("Contended", (row) => row.contended),
		], 3)),
	];
}

/** @param {Profile} profile @returns {View[]} */
function historyViews(profile) {
	return profile.suspects
		? [{ id: "suspects", title: "Never released", draw: (argument) => drawHistory(profile, argument) }] : [];
}

/** @param {Suspect[]} suspects @param {Linker} link @returns {Finding[]} */
function suspectFindings(suspects, link) {
	return suspects.map((suspect, number) => ({
		rank: (suspects[0].verdict === "Possible" ? 0.2 : 1.5) / (1 + number),
		topic: suspect.verdict,
		fault: suspect.verdict !== "Possible",
		title: suspectTitle(suspect),
		detail: [suspectEvidence(suspect)],
		place: suspect.site,
		link: link("suspects", String(number)),
	}));
}
