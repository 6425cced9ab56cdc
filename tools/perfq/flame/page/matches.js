// Where the functions that were found, or the one that was picked, are in the selection.
"use strict";
/* exported Matches */
/* global ROOT, sumOverTime, pathOf, followPath */

const MOST_STOPS = 500;

// Of the nodes that `accepts` takes, those with the most weight, in any order.
function heaviestNodes(weights, accepts) {
	const nodes = [];
	for (let node = ROOT + 1; node < weights.length; node++) {
		if (weights[node] > 0 && accepts(node))
			nodes.push(node);
	}
	if (nodes.length <= MOST_STOPS)
		return nodes;
	const sorted = Float64Array.from(nodes, node => weights[node]).sort();
	const least = sorted[nodes.length - MOST_STOPS];
	return nodes.filter(node => weights[node] >= least)
		.sort((a, b) => weights[b] - weights[a]).slice(0, MOST_STOPS);
}

// A sample counts once, however many of its frames match.
function sumFlagged(nodes, self) {
	let weight = 0;
	for (let node = ROOT; node < self.length; node++)
		weight += nodes[node] * self[node];
	return weight;
}

// Flags the nodes whose stack holds a flagged frame.
function flagStacks({ size, parent, frame }, frames) {
	const nodes = new Uint8Array(size);
	for (let node = ROOT + 1; node < size; node++)
		nodes[node] = nodes[parent[node]] | frames[frame[node]];
	return nodes;
}

class Matches {
	// `frames` has a flag for each.
	constructor(selection, frames) {
		const nodes = flagStacks(selection.profile.tree, frames);

		Object.assign(this, { selection, frames, nodes, threads: null });
	}

	// Call it when the selection's sums have changed.
	weigh() {
		const { nodes } = this;
		const { event, threads, sides, side } = this.selection;

		this.weights = sides.map(({ self }) => sumFlagged(nodes, self));
		if (threads !== this.threads)
			this.overTime = sumOverTime(event, event.sides[side], threads, nodes);
		this.threads = threads;
		this.stops = null;
		this.stop = -1;
	}

	// The paths of the heaviest boxes that match, the widest first, whether drawn or not.
	findStops(root, inverted) {
		const { frames, selection: { sides, side, profile: { tree } } } = this;
		const isMatch = node => frames[tree.frame[node]];
		const climb = (node, isLast) => {
			const path = [tree.frame[node]];
			while (!isLast(node)) {
				node = tree.parent[node];
				path.push(tree.frame[node]);
			}
			return path;
		};
		const paths = inverted ?
			heaviestNodes(sides[side].self, node => this.nodes[node])
				.map(node => climb(node, isMatch)) :
			heaviestNodes(sides[side].total, isMatch)
				.map(node => climb(node, at => tree.parent[at] === ROOT).reverse());

		return [...new Set(paths.map(path => followPath(root, path, side)))]
			.sort((a, b) => b.sums[side].weight - a.sums[side].weight)
			.map(pathOf);
	}

	// The box of the next stop or, with a `step` of -1, the one before; null if there is none.
	advance(root, inverted, step) {
		this.stops = this.stops || this.findStops(root, inverted);
		const count = this.stops.length;

		if (!count)
			return null;
		this.stop = this.stop < 0 ? 0 : (this.stop + step + count) % count;
		return followPath(root, this.stops[this.stop], this.selection.side);
	}
}
