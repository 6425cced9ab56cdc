// Decodes the profile that html.c embeds, and which that file's opening comment lays out.
"use strict";
/* exported loadProfile */
/* global DecompressionStream */

class Reader {
	constructor(bytes) {
		this.bytes = bytes;
		this.position = 0;
		this.decoder = new TextDecoder("utf-8", { ignoreBOM: true });
	}

	// Multiplies rather than shifts, since shifts have 32 bits.
	number() {
		let value = 0;
		for (let scale = 1; this.position < this.bytes.length; scale *= 128) {
			const byte = this.bytes[this.position++];
			value += (byte & 127) * scale;
			if (byte < 128)
				return value;
		}
		throw new Error("its data is cut short");
	}

	text() {
		const size = this.number();
		this.position += size;
		return this.decoder.decode(this.bytes.slice(this.position - size, this.position));
	}

	list(readItem) {
		return Array.from({ length: this.number() }, () => readItem(this));
	}

	column(Type, size) {
		const values = new Type(size);
		for (let i = 0; i < size; i++)
			values[i] = this.number();
		return values;
	}
}

// A frame is a function, or a mark such as a gap. flame/picture.h explains the members.
function readFrame(reader) {
	const frame = { places: [] };

	for (const name of ["name", "plain", "linkage", "label", "module", "file", "kind"])
		frame[name] = reader.text();
	for (const name of ["id", "line", "claim"])
		frame[name] = reader.number();
	return frame;
}

function readFrames(reader) {
	const frames = reader.list(readFrame);

	for (let left = reader.number(); left > 0; left--) {
		const { places, file } = frames[reader.number()];
		places.push({ line: reader.number(), file: reader.text() || file });
	}
	return frames;
}

function readThread(reader) {
	return { name: reader.text(), tid: reader.text() };
}

// Nodes are in preorder, so node n's descendants are those from n + 1 up to end[n].
function readTree(reader) {
	const size = reader.number();
	const depth = reader.column(Int32Array, size);
	const frame = reader.column(Int32Array, size);
	const parent = new Int32Array(size);
	const end = new Int32Array(size);
	const latestAtDepth = [0];

	for (let node = 1; node < size; node++) {
		parent[node] = latestAtDepth[depth[node] - 1];
		latestAtDepth[depth[node]] = node;
	}
	for (let node = size - 1; node >= 0; node--) {
		end[node] = Math.max(end[node], node + 1);
		end[parent[node]] = Math.max(end[parent[node]], end[node]);
	}
	return { size, frame, parent, end };
}

// A site is a node together with the line at which each of its frames stands. Sites make a tree of
// their own, in which a parent has the lower number.
function readSites(reader, tree) {
	const first = new Int32Array(tree.size + 1);
	for (let at = 0; at < tree.size; at++)
		first[at + 1] = first[at] + reader.number();

	const size = reader.number();
	const parent = reader.column(Int32Array, size);
	const place = reader.column(Int32Array, size);
	const node = new Int32Array(size);
	const frame = new Int32Array(size);

	for (let at = 0, site = 0; at < tree.size; at++) {
		for (; site < first[at + 1]; site++) {
			parent[site] += first[tree.parent[at]];
			node[site] = at;
			frame[site] = tree.frame[at];
		}
	}
	return { size, parent, place, node, frame };
}

function readRows(reader, sites) {
	const notes = { warnings: reader.text(), note: reader.text() };
	const size = reader.number();
	const time = reader.column(Float64Array, size);
	const thread = reader.column(Int32Array, size);
	const site = reader.column(Int32Array, size);
	const samples = reader.column(Float64Array, size);
	const weight = reader.column(Float64Array, size);
	const node = new Int32Array(size);

	for (let row = 0; row < size; row++) {
		if (row > 0 && time[row] === 0 && thread[row] === thread[row - 1])
			site[row] += site[row - 1];
		if (row > 0)
			time[row] += time[row - 1];
		node[row] = sites.node[site[row]];
	}
	return { ...notes, size, time, thread, site, node, samples, weight };
}

// `sides` holds one set of rows or, in a diff, those before and those after.
function readEvent(reader, clock, sites) {
	const name = reader.text();
	const isTime = reader.number() === 1;
	const weighs = ["periods", "CPU time", "waits", "wall"][reader.number()];
	const hasIntervals = weighs !== "periods";
	const sides = reader.list(() => readRows(reader, sites));
	return { ...clock, name, isTime, weighs, hasIntervals, sides };
}

async function loadProfile(base64) {
	const text = atob(base64);
	const packed = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++)
		packed[i] = text.charCodeAt(i);

	const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
	const reader = new Reader(new Uint8Array(await new Response(stream).arrayBuffer()));
	const heading = { title: reader.text(), subtitle: reader.text(), filters: reader.text() };
	const inverted = reader.number() === 1;
	const [origin, tick] = [reader.number(), reader.number()];
	const ends = reader.list(() => reader.number());
	const clock = { origin, tick, ends, ticks: Math.max(...ends) };
	const frames = readFrames(reader);
	const threads = reader.list(readThread);
	const tree = readTree(reader);
	const sites = readSites(reader, tree);
	const events = reader.list(() => readEvent(reader, clock, sites));
	return { ...heading, inverted, frames, threads, tree, sites, events };
}
