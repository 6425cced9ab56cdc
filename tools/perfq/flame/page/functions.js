// Adds the selection up by function, by caller and callee, and by line, as perfq's reports do.
// A sample counts once for each, however often it recurs on the stack.
"use strict";
/* exported FunctionSums */
/* global ROOT, Sums */

// Flags the nodes that have an ancestor with the same frame.
function findRepeats({ size, frame, end }, frameCount) {
	const repeats = new Uint8Array(size);
	const openUntil = new Int32Array(frameCount);

	for (let node = ROOT + 1; node < size; node++) {
		if (node < openUntil[frame[node]])
			repeats[node] = 1;
		else
			openUntil[frame[node]] = end[node];
	}
	return repeats;
}

// For each node, the frame whose self time it is. That of a wait is the code that waited: the
// innermost with the highest claim or, if it was preempted, with any.
function findOwners({ tree: { size, frame, parent }, frames }) {
	const owners = frame.slice();
	const isWait = Uint8Array.from(frames, ({ kind }) => kind === "wait");

	for (let node = ROOT + 1; node < size; node++) {
		if (!isWait[frame[node]])
			continue;
		const enough = frames[frame[node]].name === "[preempted]" ? 1 : Infinity;
		let best = -1;
		for (let at = parent[node]; at !== ROOT && best < enough; at = parent[at]) {
			const { claim, kind } = frames[frame[at]];
			if (claim > best && kind !== "gap") {
				best = claim;
				owners[node] = frame[at];
			}
		}
	}
	return owners;
}

class FunctionSums {
	// It holds until the selection's modules change.
	constructor(selection) {
		const { profile } = selection;

		Object.assign(this, { selection, profile, bySite: null, rows: null, sides: null });
		this.repeats = findRepeats(profile.tree, profile.frames.length);
		this.owners = findOwners(profile);
	}

	// Call it before the others, whenever the selection's sums have changed.
	update() {
		this.sides = this.selection.sides.map(side => this.byFunction(side));
		this.hasSiteSums = false;
	}

	// One side's sums, each by frame. Blocked and preempted are parts of self.
	byFunction(side) {
		const { repeats, owners, profile: { frames, tree: { size, frame } } } = this;
		const [self, samples, total, blocked, preempted] =
			Array.from({ length: 5 }, () => new Float64Array(frames.length));
		const waits = frames.map(({ kind, name }) =>
			kind === "wait" && (name === "[blocked]" ? blocked : preempted));

		for (let node = ROOT + 1; node < size; node++) {
			if (side.total[node] === 0)
				continue;
			const wait = waits[frame[node]];
			self[owners[node]] += side.self[node];
			samples[owners[node]] += side.selfSamples[node];
			if (wait)
				wait[owners[node]] += side.self[node];
			if (!repeats[node] && (!wait || owners[node] === frame[node]))
				total[frame[node]] += side.total[node];
		}
		return { self, samples, total, blocked, preempted };
	}

	// One side's weight of the calls to and from `own`, each by the frame at the other end.
	byCall(own, side) {
		const { frames, tree: { size, frame, parent, end } } = this.profile;
		const [callers, callees] = [0, 1].map(() => ({
			weights: new Float64Array(frames.length),
			openUntil: new Int32Array(frames.length),
		}));
		const add = ({ weights, openUntil }, other, node) => {
			if (node < openUntil[other] || frames[other].kind === "wait")
				return;
			openUntil[other] = end[node];
			weights[other] += side.total[node];
		};

		for (let node = ROOT + 1; node < size; node++) {
			if (frame[node] === own && parent[node] !== ROOT)
				add(callers, frame[parent[node]], node);
			if (frame[parent[node]] === own)
				add(callees, frame[node], node);
		}
		return { callers: callers.weights, callees: callees.weights };
	}

	// Sites are never folded, so only the rows tell in which node the stack of each one ends.
	sumSites(rows) {
		const { sites } = this.profile;

		if (rows !== this.rows) {
			this.rows = rows;
			this.bySite = this.bySite || new Sums(sites);
			this.siteOwners = new Int32Array(sites.size);
			for (let row = 0; row < rows.size; row++)
				this.siteOwners[rows.site[row]] = this.owners[rows.node[row]];
		}
		this.selection.sum(this.bySite, { ...rows, node: rows.site });
		this.hasSiteSums = true;
	}

	// Each place of `own` as {file, line, self, total}, for the side that gives the widths.
	byLine(own) {
		const { frames, sites: { size, frame, parent, place } } = this.profile;
		const lines = frames[own].places.map(at => ({ ...at, self: 0, total: 0 }));
		const climb = (site, test) => {
			while (site !== ROOT && !(frame[site] === own && test(site)))
				site = parent[site];
			return site;
		};

		if (!this.hasSiteSums)
			this.sumSites(this.selection.event.sides[this.selection.side]);
		const { self, total } = this.bySite;
		for (let site = ROOT + 1; site < size; site++) {
			if (this.siteOwners[site] === own && self[site] > 0) {
				const at = climb(site, () => true);
				if (at !== ROOT)
					lines[place[at]].self += self[site];
			}
			if (frame[site] !== own || total[site] === 0)
				continue;
			if (climb(parent[site], outer => place[outer] === place[site]) === ROOT)
				lines[place[site]].total += total[site];
		}
		return lines;
	}
}
