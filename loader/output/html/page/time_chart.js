// A run's intervals as a stacked chart.

const SERIES_COLOURS = ["#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1", "#46b5b0", "#d9b826"];
const OTHERS_COLOUR = "#9aa3ad";

/**
 * @param {Intervals} intervals @param {Measure} measure @param {number} slot @param {Unit} unit
 * @param {(type: string) => string} nameOf
 */
function timeChart({ names, points, merged }, measure, slot, unit, nameOf) {
	// An interval has the change in what is alive, so those add up. All else is a rate.
	const level = measure.name.startsWith("live");
	const title = capitalized(level ? measure.label : `${measure.label} a second`);
	const canvas = html("canvas", { role: "img", "aria-label": `${title}, over time` });
	const frame = html("div", { class: "chart" }, canvas);
	const datasets = [...names.map(nameOf), "others"].map((name, series) => {
		const colour = series < names.length ? SERIES_COLOURS[series] : OTHERS_COLOUR;
		let total = 0;
		const data = points.filter(({ start, end }) => end > start).map(({ start, end, values }) =>
			({ x: end, y: level ? (total += values[slot][series]) : values[slot][series] / (end - start) }));

		return { label: shorten(name, 40), data, borderColor: colour, backgroundColor: `${colour}b0` };
	}).filter(({ data }) => data.some(({ y }) => y));

	requestAnimationFrame(() => {
		Chart.defaults.color = getComputedStyle(frame).color;
		Chart.defaults.borderColor = "#8883";
		new Chart(canvas, {
			type: "line",
			data: { datasets },
			options: {
				animation: false,
				maintainAspectRatio: false,
				interaction: { mode: "index", intersect: false },
				elements: { point: { radius: 0 }, line: { borderWidth: 1, fill: "stack" } },
				plugins: { legend: { position: "bottom", labels: { boxWidth: 12 } } },
				scales: {
					x: {
						type: "linear",
						min: 0,
						max: points[points.length - 1].end,
						ticks: { includeBounds: false },
						title: { display: true, text: "Seconds" },
					},
					y: { stacked: true, beginAtZero: true, ticks: { callback: unit } },
				},
			},
		});
	});
	return section(`${title}, over time`, frame, merged > 1 &&
		html("p", { class: "note folded" }, `To stay small, each point sums ${grouped(merged)} intervals.`));
}
