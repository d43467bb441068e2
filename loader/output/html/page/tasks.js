// Swift's tasks: their view and their findings.

/** @param {Heap} heap */
function abandonedTasks(heap) {
	return heap.task_groups.filter((group) => group.abandoned && !group.suppressed);
}

/** @param {string} text */
function withoutFolders(text) {
	return text.replace(/ at \/\S*\//g, " at ");
}

/** @param {TaskGroup} group @param {Unit} unit */
function taskTitle(group, unit) {
	const state = [group.cancelled && "cancelled", group.abandoned ? "abandoned" : group.state];

	return `${unit(group.count)} ${state.filter(Boolean).join(", ")} ` +
		`task${Math.abs(group.count) === 1 ? "" : "s"}${group.name ? ` named “${group.name}”` : ""}` +
		(group.function ? ` in ${shorten(group.function, 100)}` : "");
}

/** @param {TaskGroup} group @param {Unit} count @param {Unit} size */
function taskCard(group, count, size) {
	return html("article", { class: `card ${group.abandoned && !group.suppressed ? "fault" : ""}` },
		html("h3", {}, taskTitle(group, count)),
		group.waits_for && html("p", {}, "Waiting for ", html("code", {}, group.waits_for)),
		group.held_by && html("p", {}, "Held by ", drawPath(group.held_by)),
		html("p", {}, `Keeping ${size(group.bytes)} alive`),
		group.stack.length && drawStack("Stack", group.stack, group));
}

/** @param {Heap} heap @param {string} argument */
function drawTasks(heap, argument) {
	const groups = heap.task_groups;
	const blocked = heap.threads.filter((thread) => thread.blocked);

	return [
		section("Tasks",
			note(groups.length ? "Tasks that are alike are shown together." : "There are none."),
			...heap.findings.map((finding) => html("p", { class: "warning" }, withoutFolders(finding.text))),
			cards(groups, (group) => taskCard(group, grouped, bytes), argument),
			cutNote(heap, "task_groups", "groups of tasks")),
		blocked.length && section("Threads that are blocked in a task", cards(blocked, (thread) =>
			html("article", { class: "card" }, html("h3", {}, `Thread ${thread.id} ${thread.name || ""}`),
				drawStack("Stack", thread.stack, thread.stack.find((frame) => frame.own))), "")),
	];
}

/** @param {HeapIndex} index @returns {Finding[]} */
function taskFindings({ heap, link, liveBytes }) {
	const groups = heap.task_groups;
	const total = sum(groups.map((group) => group.count));
	const asked = heap.asked === "tasks";
	const faults = heap.findings.map((finding) => ({
		rank: asked ? 3 : finding.kind === "abandoned" ? 1 + (groups[finding.groups[0]]?.bytes || 0) / liveBytes : 2,
		topic: "Tasks",
		fault: true,
		title: withoutFolders(finding.text),
		place: groups[finding.groups[0]],
		link: link("tasks", String(finding.groups[0])),
	}));
	const crowds = groups.filter((group) => !group.abandoned && (asked || group.bytes >= liveBytes / 10))
		.sort((a, b) => b.count - a.count).slice(0, 5).map((group) => ({
			rank: asked ? 2 + group.count / total / 2 : group.bytes / liveBytes,
			topic: "Tasks",
			title: `${taskTitle(group, grouped)}, keeping ${bytes(group.bytes)}`,
			detail: [group.waits_for && html("p", {}, "Waiting for ", html("code", {}, group.waits_for)),
				group.held_by && html("p", {}, "Held by ", drawPath(group.held_by))],
			place: group,
			link: link("tasks", String(groups.indexOf(group))),
		}));

	return [...faults, ...crowds];
}
