// Sums the rows that the user selected, and presents the sums as a tree of boxes.
//
// Sums are flat arrays over all nodes, filled in one pass over the rows. A box is an object, and
// is made only when its parent is wide enough to draw, so a million nodes cost thousands of boxes.
// A box has `frame`, `parent`, `children()`, and `sums`: for each side {weight, samples, self}.
// `holds(nodes, side)` tells whether any of its samples on that side ends in a flagged node.
"use strict";
/* exported CallerBox, CalleeBox, Sums, sumOverTime, pathOf, followPath */

const ROOT = 0;

// The first row at or after a time.
function findRow(rows, time) {
	let low = 0;
	for (let high = rows.size; low < high;) {
		const middle = (low + high) >>> 1;
		if (rows.time[middle] < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// One side's weight and samples at each node: its own, and with all below it. The arrays are
// reused, since making them anew while a range is dragged stalls the page.
class Sums {
	constructor(tree) {
		this.parent = tree.parent;
		for (const name of ["self", "selfSamples", "total", "samples"])
			this[name] = new Float64Array(tree.size);
	}

	// `threads` has a flag for each; `from` and `to` are nanoseconds.
	select(event, rows, threads, from, to) {
		this.self.fill(0);
		this.selfSamples.fill(0);
		if (event.hasIntervals && from < to)
			this.addWaits(rows, threads, from, to);
		else
			this.addSamples(rows, threads, findRow(rows, from), findRow(rows, to));
		this.addUp(this.self, this.total);
		this.addUp(this.selfSamples, this.samples);
	}

	addSamples({ thread, node, samples, weight }, threads, begin, end) {
		const { self, selfSamples } = this;
		for (let row = begin; row < end; row++) {
			if (threads[thread[row]]) {
				self[node[row]] += weight[row];
				selfSamples[node[row]] += samples[row];
			}
		}
	}

	// A wait is as long as its weight, and counts for its part inside the range.
	addWaits({ size, time, thread, node, weight }, threads, from, to) {
		for (let row = 0; row < size && time[row] < to; row++) {
			const start = Math.max(time[row], from);
			const end = Math.min(time[row] + weight[row], to);
			if (threads[thread[row]] && (end > from || time[row] === from)) {
				this.self[node[row]] += end - start;
				this.selfSamples[node[row]]++;
			}
		}
	}

	addUp(own, total) {
		const { parent } = this;
		total.set(own);
		for (let node = parent.length - 1; node > ROOT; node--)
			total[parent[node]] += total[node];
	}
}

// The weight in each tick, of the chosen threads and, if `nodes` is given, the flagged nodes.
function sumOverTime(event, rows, threads, nodes) {
	const weights = new Float64Array(event.ticks + 1);
	const wholeTicks = new Float64Array(event.ticks + 2); // Changes in the intervals open.

	for (let row = 0; row < rows.size; row++) {
		if (!threads[rows.thread[row]] || (nodes && !nodes[rows.node[row]]))
			continue;
		const first = Math.floor(rows.time[row] / event.tick);
		const end = rows.time[row] + rows.weight[row];
		const last = event.hasIntervals ? Math.floor(end / event.tick) : first;
		if (last === first) {
			weights[first] += rows.weight[row];
			continue;
		}
		weights[first] += (first + 1) * event.tick - rows.time[row];
		weights[last] += end - last * event.tick;
		wholeTicks[first + 1]++;
		wholeTicks[last]--;
	}
	for (let tick = 0, open = 0; tick < event.ticks; tick++) {
		open += wholeTicks[tick];
		weights[tick] += open * event.tick;
	}
	return weights;
}

// The frames that lead to a box: unlike the box, they outlive a change of selection.
function pathOf(box) {
	const path = [];
	for (; box.parent; box = box.parent)
		path.push(box.frame);
	return path.reverse();
}

// The box at the end of a path, or the last on the way that has any weight on that side.
function followPath(box, path, side) {
	for (const frame of path) {
		const child = box.children().find(other => other.frame === frame);
		if (!child || !child.sums[side].weight)
			break;
		box = child;
	}
	return box;
}

// A box of the usual view: its children are the functions that it calls, by name.
class CallerBox {
	constructor(tree, sides, node = ROOT, parent = null) {
		Object.assign(this, { tree, sides, node, parent, known: null });
		this.frame = tree.frame[node];
		this.sums = sides.map(side => ({
			weight: side.total[node],
			samples: side.samples[node],
			self: side.self[node],
		}));
	}

	holds(nodes, side) {
		const { self } = this.sides[side];
		for (let node = this.node, end = this.tree.end[node]; node < end; node++) {
			if (nodes[node] && self[node] > 0)
				return true;
		}
		return false;
	}

	children() {
		if (this.known)
			return this.known;
		const { tree, sides } = this;
		this.known = [];
		for (let node = this.node + 1; node < tree.end[this.node]; node = tree.end[node]) {
			if (sides.some(side => side.total[node] > 0))
				this.known.push(new CallerBox(tree, sides, node, this));
		}
		return this.known;
	}
}

// A box of the inverted view: its children are its callers, the heaviest first.
//
// All boxes share `walk`, which lists the stacks: `leaf` is where each ends, and `next` is the
// node that it visits next on its way to the root. A box owns the range [begin, end) of that
// list, and children() reorders the range so that each child owns a part.
class CalleeBox {
	static root(profile, sides) {
		const { tree } = profile;
		const leaves = new Int32Array(tree.size);
		const first = sides[0].self;
		const last = sides[sides.length - 1].self;
		let count = 0;

		for (let node = ROOT + 1; node < tree.size; node++) {
			if (first[node] > 0 || last[node] > 0)
				leaves[count++] = node;
		}
		const walk = {
			tree,
			sides,
			leaf: leaves.slice(0, count),
			next: leaves.slice(0, count),
			places: new Int32Array(profile.frames.length),
		};
		return new CalleeBox(walk, tree.frame[ROOT], null, 0, count);
	}

	constructor(walk, frame, parent, begin, end) {
		Object.assign(this, { walk, frame, parent, begin, end, known: null });
		this.sums = walk.sides.map(side => {
			const sums = { weight: 0, samples: 0, self: null };
			for (let i = begin; i < end; i++) {
				sums.weight += side.self[walk.leaf[i]];
				sums.samples += side.selfSamples[walk.leaf[i]];
			}
			return sums;
		});
	}

	holds(nodes, side) {
		const { leaf, sides: { [side]: { self } } } = this.walk;
		return leaf.subarray(this.begin, this.end).some(at => nodes[at] && self[at] > 0);
	}

	// A counting sort by the next node's frame, which also moves each stack one step on.
	// Returns the parts as [frame, begin, end].
	split() {
		const { tree, places } = this.walk;
		const leaf = this.walk.leaf.slice(this.begin, this.end);
		const next = this.walk.next.slice(this.begin, this.end);
		const frames = [];

		for (let i = 0; i < next.length; i++) {
			if (places[tree.frame[next[i]]]++ === 0)
				frames.push(tree.frame[next[i]]);
		}
		let end = this.begin;
		const parts = frames.map(frame => {
			const begin = end;
			end += places[frame];
			places[frame] = begin;
			return [frame, begin, end];
		});
		for (let i = 0; i < next.length; i++) {
			const place = places[tree.frame[next[i]]]++;
			this.walk.leaf[place] = leaf[i];
			this.walk.next[place] = tree.parent[next[i]];
		}
		for (const frame of frames)
			places[frame] = 0;
		return parts;
	}

	children() {
		if (this.known)
			return this.known;
		const { walk } = this;
		const weight = box => box.sums[box.sums.length - 1].weight;
		this.known = this.split()
			.filter(([frame]) => frame !== walk.tree.frame[ROOT])
			.map(([frame, begin, end]) => new CalleeBox(walk, frame, this, begin, end))
			.sort((a, b) => weight(b) - weight(a) || a.frame - b.frame);
		return this.known;
	}
}
