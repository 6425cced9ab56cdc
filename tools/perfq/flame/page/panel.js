// The tables beside the graph: the picked function's callers, lines and callees; the functions that
// the search found; and those with the most weight of their own, or in a diff the most change.
//
// A row is {frame, rank, figures(), colour()}. Few are shown, so the last two wait. That of a line
// has a text and a title in place of the frame, and is ordered by `first` before its rank.
"use strict";
/* exported Panel */
/* global element, SEPARATOR, FunctionSums, formatShare, formatGain, isNoise, shortNames */

const MOST_FUNCTIONS = 50;
const MOST_AT_FIRST = 8;
const COLUMNS = {
	periods: ["Self", "Total"],
	waits: ["Blocked", "Preempted", "Total"],
	wall: ["Self", "Blocked", "Preempted", "Total"],
};

const baseName = path => path.slice(path.lastIndexOf("/") + 1);

function makeElement(tag, text) {
	return Object.assign(document.createElement(tag), { textContent: text });
}

// What tells a function from its namesakes, if its name does not.
function describeNamesake({ name, label, file, kind }) {
	if (!label || label === name)
		return "";
	return [label, kind !== "interpreted" && baseName(file)].filter(Boolean).join(SEPARATOR);
}

class Panel {
	constructor(onPick) {
		Object.assign(this, { onPick, sums: null, sides: null });
	}

	// Call it when the selection's sums have changed.
	forget() {
		this.sides = null;
	}

	// `pick` is a frame or null, and `found` has a flag for each frame or is null.
	show(selection, palette, pick, found) {
		if (!this.sums || this.sums.profile !== selection.profile)
			this.sums = new FunctionSums(selection);
		const isNew = !this.sides || palette !== this.palette;
		if (!this.sides)
			this.sums.update();
		this.sides = this.sums.sides;
		Object.assign(this, { selection, palette, frames: selection.profile.frames });
		this.isDiff = this.sides.length === 2;
		this.whole = selection.sides[selection.side].total[0];

		const headings = COLUMNS[selection.event.weighs];
		const rows = this.listFunctions(headings.map(heading => heading.toLowerCase()));
		if (isNew)
			this.fill("functions", ["Function", ...headings], rows, MOST_FUNCTIONS);
		this.fill("found", ["Matches", ...headings], !found ? [] : rows
			.filter(({ frame }) => found[frame])
			.map(row => ({ ...row, rank: this.totalOf(row.frame) })), MOST_AT_FIRST);
		element("picked").hidden = !pick;
		if (pick)
			this.showPicked(pick, headings, rows[pick].figures());
		if (pick !== this.pick || found !== this.found)
			element("side").scrollTop = 0;
		Object.assign(this, { pick, found });
	}

	totalOf(frame) {
		return Math.max(...this.sides.map(side => side.total[frame]));
	}

	// A row for each frame.
	listFunctions(columns) {
		const { sides, palette, selection: { event } } = this;

		return this.frames.map((_, frame) => {
			const own = ({ self, samples }) =>
				({ weight: self[frame], samples: samples[frame] });
			const gain = name => sides[1][name][frame] - sides[0][name][frame];
			const share = name => formatShare(sides[0][name][frame], this.whole);

			return this.isDiff ? {
				frame,
				rank: isNoise(...sides.map(own)) ? 0 : Math.abs(gain("self")),
				figures: () => columns.map(name => formatGain(event, gain(name))),
				colour: () => palette.ofChange(...sides.map(own)),
			} : {
				frame,
				rank: sides[0].self[frame],
				figures: () => columns.map(share),
				colour: () => palette.ofFrame(frame),
			};
		});
	}

	showPicked(pick, headings, figures) {
		const { name, label, module, file } = this.frames[pick];
		const calls = this.selection.sides.map(side => this.sums.byCall(pick, side));

		element("picked-name").textContent = name;
		element("picked-place").textContent = [label !== name && label, module, file]
			.filter(Boolean).join(SEPARATOR);
		element("picked-figures").textContent = headings
			.map((heading, at) => `${heading} ${figures[at]}`).join(SEPARATOR);
		this.showCalls("callers", "Called by", pick, calls.map(side => side.callers));
		this.showCalls("callees", "Calls", pick, calls.map(side => side.callees));
		this.showLines(pick);
	}

	// The share is of the picked function's total.
	showCalls(id, heading, pick, sides) {
		const { event, side } = this.selection;

		this.fill(id, [heading, "Share", "Total"], this.frames.map((_, frame) => ({
			frame,
			rank: Math.max(...sides.map(weights => weights[frame])),
			figures: () => [
				formatShare(sides[side][frame], this.sides[side].total[pick]),
				this.isDiff ? formatGain(event, sides[1][frame] - sides[0][frame]) :
					formatShare(sides[0][frame], this.whole),
			],
			colour: () => this.palette.ofFrame(frame),
		})), MOST_AT_FIRST);
	}

	// Lines move between builds, so a diff has those of one side.
	showLines(pick) {
		const side = this.isDiff ? [" before", " after"][this.selection.side] : "";
		const lines = this.sums.byLine(pick);

		this.fill("lines", [`Lines${side}`, "Self", "Total"], lines.map(line => ({
			text: line.line ? `${baseName(line.file)}:${line.line}` : "[no line]",
			title: line.file,
			rank: line.total,
			first: line.self,
			figures: () => [line.self, line.total]
				.map(part => formatShare(part, this.whole)),
			colour: () => this.palette.ofFrame(pick),
		})), MOST_AT_FIRST);
	}

	// Shows the `most` rows with the highest rank, and a button for as many again.
	fill(id, headings, rows, most) {
		const table = element(id);
		const ranked = rows.filter(row => row.rank > 0)
			.sort((a, b) => (b.first || 0) - (a.first || 0) || b.rank - a.rank);
		const highest = ranked.reduce((rank, row) => Math.max(rank, row.rank), 0);

		table.replaceChildren();
		table.hidden = !ranked.length && id !== "functions";
		table.createTHead().insertRow()
			.append(...headings.map(text => makeElement("th", text)));
		table.createTBody();
		for (const row of ranked.slice(0, most))
			this.addRow(table.tBodies[0].insertRow(), row, highest);
		if (ranked.length <= most)
			return;
		const more = makeElement("button", `${ranked.length - most} more`);
		more.addEventListener("click",
			() => this.fill(id, headings, rows, most + Math.max(most, MOST_FUNCTIONS)));
		table.createTFoot().insertRow().insertCell().append(more);
	}

	addRow(tableRow, { frame, text, title, rank, figures, colour }, highest) {
		const shown = this.frames[frame];
		const first = makeElement(shown ? "button" : "span",
			shown ? shortNames(shown.name).pop() : text);

		first.title = shown ? shown.name : title;
		if (shown && describeNamesake(shown))
			first.append(makeElement("small", describeNamesake(shown)));
		if (shown)
			tableRow.addEventListener("click", () => this.onPick(frame));
		tableRow.insertCell().append(first);
		for (const figure of figures())
			tableRow.insertCell().append(figure);
		tableRow.style.setProperty("--bar", colour());
		tableRow.style.setProperty("--share", `${100 * rank / highest}%`);
	}
}
