// The table beside the graph: the functions with the most weight of their own in the selection,
// or in a diff those whose own weight changed most.
"use strict";
/* exported FunctionTable */
/* global formatShare, formatGain, isNoise, shortNames */

const MOST_FUNCTIONS = 50;

// Flags the nodes that have an ancestor with the same frame.
function findRepeats({ size, frame, end }, frameCount) {
	const repeats = new Uint8Array(size);
	const openUntil = new Int32Array(frameCount);

	for (let node = 1; node < size; node++) {
		if (node < openUntil[frame[node]])
			repeats[node] = 1;
		else
			openUntil[frame[node]] = end[node];
	}
	return repeats;
}

class FunctionTable {
	constructor(table, onChoose) {
		Object.assign(this, { table, onChoose });
	}

	setProfile(profile) {
		this.profile = profile;
		this.repeats = findRepeats(profile.tree, profile.frames.length);
	}

	// One side's sums for each frame. A recursive function's total counts each sample once.
	sum(side) {
		const { repeats, profile: { frames, tree: { size, frame } } } = this;
		const self = new Float64Array(frames.length);
		const samples = new Float64Array(frames.length);
		const total = new Float64Array(frames.length);

		for (let node = 1; node < size; node++) {
			if (side.total[node] === 0)
				continue;
			self[frame[node]] += side.self[node];
			samples[frame[node]] += side.selfSamples[node];
			total[frame[node]] += repeats[node] ? 0 : side.total[node];
		}
		return { self, samples, total };
	}

	// An entry is {frame, rank, figures(), colour()}. Few are shown, so the last two wait.
	static shares({ self, total }, whole, palette) {
		return Array.from(self, (rank, frame) => ({
			frame,
			rank,
			figures: () => [rank, total[frame]].map(part => formatShare(part, whole)),
			colour: () => palette.ofFrame(frame),
		}));
	}

	static changes(sums, event, palette) {
		const signed = gain => formatGain(event, gain);

		return Array.from(sums[0].self, (_, frame) => {
			const [before, after] = sums.map(side => ({
				weight: side.self[frame],
				samples: side.samples[frame],
				total: side.total[frame],
			}));
			const change = after.weight - before.weight;
			return {
				frame,
				rank: isNoise(before, after) ? 0 : Math.abs(change),
				figures: () => [change, after.total - before.total].map(signed),
				colour: () => palette.ofChange(before, after),
			};
		});
	}

	show(event, sides, palette) {
		const sums = sides.map(side => this.sum(side));
		const all = sides.length === 2 ? FunctionTable.changes(sums, event, palette) :
			FunctionTable.shares(sums[0], sides[0].total[0], palette);
		const entries = all.filter(entry => entry.rank > 0)
			.sort((a, b) => b.rank - a.rank)
			.slice(0, MOST_FUNCTIONS);

		this.table.tBodies[0].replaceChildren();
		for (const entry of entries)
			this.addRow(entry, entries[0].rank);
	}

	addRow({ frame, rank, figures, colour }, most) {
		const { name } = this.profile.frames[frame];
		const row = this.table.tBodies[0].insertRow();
		const button = document.createElement("button");

		button.textContent = shortNames(name).pop();
		button.title = name;
		row.insertCell().append(button);
		for (const figure of figures())
			row.insertCell().append(figure);
		row.style.setProperty("--bar", colour());
		row.style.setProperty("--share", `${100 * rank / most}%`);
		row.addEventListener("click", () => this.onChoose(name));
	}
}
