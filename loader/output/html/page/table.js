// Tables that sort by any column, and filter by their texts.

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number} value @param {Unit} unit
 * @returns {Column<Row>}
 */
function numberColumn(title, value, unit = grouped) {
	return { title, value, show: (row) => unit(value(row)) };
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {number} first  The column that it starts sorted by. Its numbers get bars.
 */
function table(rows, columns, first) {
	if (!rows.length) return note("None.");

	const numeric = columns.map((column) => typeof column.value(rows[0]) === "number");
	const body = html("tbody", {});
	const footer = html("div", {});
	const headings = columns.map((column, index) => html("th",
		{ scope: "col", class: numeric[index] ? "number" : "" }, button(column.title, () => sortBy(index))));
	let sorted = -1;
	let descending = true;
	let filter = "";
	let largest = 0;

	/** @param {Row} row */
	function drawRow(row) {
		return html("tr", {}, ...columns.map((column, index) => {
			const value = column.value(row);
			const cell = html("td", { class: numeric[index] ? "number" : "name" },
				column.show ? column.show(row) : String(value));

			if (index === sorted && numeric[index])
				cell.style.setProperty("--bar", percent(Math.abs(Number(value)), largest));
			return cell;
		}));
	}

	function draw() {
		const kept = rows.filter((row) => columns.some((column, index) =>
			!numeric[index] && String(column.value(row)).toLowerCase().includes(filter)));
		const { value } = columns[sorted];

		largest = Math.max(...rows.map((row) => Math.abs(Number(value(row)))));
		kept.sort((a, b) => (descending ? -1 : 1) * (value(a) < value(b) ? -1 : +(value(a) > value(b))));
		body.replaceChildren();
		footer.replaceChildren(kept.length ? drawInSteps(kept, 25, drawRow, body) : note("Nothing matches."));
	}

	/** @param {number} index */
	function sortBy(index) {
		descending = index === sorted ? !descending : numeric[index];
		sorted = index;
		for (const heading of headings) heading.removeAttribute("aria-sort");
		headings[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
		draw();
	}

	sortBy(first);
	return html("div", { class: "table" },
		rows.length > 5 && searchBox("Filter", (text) => {
			filter = text;
			draw();
		}),
		html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body)),
		footer);
}
