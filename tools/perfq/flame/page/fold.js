// The Modules menu: folds frames into their nearest kept caller, by the rules of parts/fold.sql.
//
// Frames keep their numbers, so a path of frames means the same in every folding.
"use strict";
/* exported withHidden, foldChoices, foldProfile */

const HIDDEN = {
	name: "[hidden]", plain: "[hidden]", linkage: "", label: "", module: "[hidden]", file: "",
	kind: "unnamed", id: 0, line: 0, claim: 3, places: [],
};

// A profile that has the frame for stacks of which nothing is kept. Folding needs that.
function withHidden(profile) {
	const hasHidden = profile.frames.some(({ module }) => module === HIDDEN.module);
	return hasHidden ? profile : { ...profile, frames: [...profile.frames, HIDDEN] };
}

// Each is {label, keeps}, where `keeps` is a test for frames.
function foldChoices({ frames }) {
	const modules = [...new Set(frames.map(frame => frame.module))]
		.filter(module => module && module !== HIDDEN.module).sort();

	return [["only", true], ["hide", false]].flatMap(([verb, wanted]) => modules.map(name => ({
		label: `${verb} ${name}`,
		keeps: frame => (frame.module === name) === wanted,
	})));
}

// A tree that grows in any order, and is then laid out as data.js does.
class GrowingTree {
	constructor(frames) {
		Object.assign(this, { frames, frame: [0], parent: [0], known: new Map() });
	}

	descend(parent, frame) {
		const key = parent * this.frames.length + frame;

		if (!this.known.has(key)) {
			this.known.set(key, this.frame.length);
			this.frame.push(frame);
			this.parent.push(parent);
		}
		return this.known.get(key);
	}

	// Returns the tree in preorder with siblings by name, and each node's place in it.
	finish() {
		const { frames, frame, parent, frame: { length: size } } = this;
		const column = () => new Int32Array(size);
		const tree = { size, frame: column(), parent: column(), end: column() };
		const [below, offset, filled, places] = [column(), column(), column(), column()];
		const ranks = rankByName(frames);
		const byName = column().map((_, node) => node).subarray(1)
			.sort((a, b) => ranks[frame[a]] - ranks[frame[b]]);

		for (let node = size - 1; node > 0; node--)
			below[parent[node]] += below[node] + 1;
		for (const node of byName) {
			offset[node] = filled[parent[node]] + 1;
			filled[parent[node]] += below[node] + 1;
		}
		for (let node = 0; node < size; node++) {
			const place = places[node] = places[parent[node]] + offset[node];
			tree.frame[place] = frame[node];
			tree.parent[place] = places[parent[node]];
			tree.end[place] = place + below[node] + 1;
		}
		return { tree, places };
	}
}

function rankByName(frames) {
	const compare = (a, b) => (a > b) - (a < b);
	const ranks = new Int32Array(frames.length);

	[...frames.keys()].sort((a, b) => compare(frames[a].name, frames[b].name))
		.forEach((frame, rank) => (ranks[frame] = rank));
	return ranks;
}

// Adds the folded tree to `grown`, and returns a function that gives a node's new number.
function foldTree({ size, frame, parent }, grown, kept, hasGaps) {
	const { frames } = grown;
	const hiddenFrame = frames.findIndex(({ module }) => module === HIDDEN.module);
	const orHidden = node => node || grown.descend(0, hiddenFrame);
	const nearest = new Int32Array(size);
	const gap = new Int32Array(size); // The gap's frame, if one has come since the nearest.

	for (let node = 1; node < size; node++) {
		const { kind } = frames[frame[node]];
		const [caller, between] = [nearest[parent[node]], gap[parent[node]]];

		if (kind === "wait") {
			nearest[node] = grown.descend(orHidden(caller), frame[node]);
		} else if (kept[frame[node]]) {
			const above = between ? grown.descend(caller, between) : caller;
			nearest[node] = grown.descend(above, frame[node]);
		} else {
			nearest[node] = caller;
			gap[node] = kind === "gap" && hasGaps ? frame[node] : between;
		}
	}
	return node => orHidden(nearest[node]);
}

// A copy of the profile with only the frames that `keeps` accepts.
function foldProfile(profile, keeps) {
	const { frames } = profile;
	const kept = frames.map(frame => frame.module !== HIDDEN.module && keeps(frame) &&
		!["gap", "wait"].includes(frame.kind) && frame.name !== "[no stack]");
	const hasGaps = frames.some(({ kind }, at) => at && kept[at] && kind !== "interpreted");
	const grown = new GrowingTree(frames);
	const move = foldTree(profile.tree, grown, kept, hasGaps);
	const fold = ({ node, note, ...rest }) =>
		({ ...rest, node: node.map(move), note: hasGaps ? note : "" });
	const events = profile.events.map(event => ({ ...event, sides: event.sides.map(fold) }));
	const { tree, places } = grown.finish();

	for (const rows of events.flatMap(event => event.sides))
		rows.node = rows.node.map(node => places[node]);
	return { ...profile, tree, events };
}
