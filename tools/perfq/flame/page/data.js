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

function readFrame(reader) {
	return {
		name: reader.text(),
		module: reader.text(),
		file: reader.text(),
		kind: reader.text(),
	};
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

function readRows(reader) {
	const note = reader.text();
	const size = reader.number();
	const rows = {
		note,
		size,
		time: reader.column(Float64Array, size),
		thread: reader.column(Int32Array, size),
		node: reader.column(Int32Array, size),
		samples: reader.column(Float64Array, size),
		weight: reader.column(Float64Array, size),
	};

	for (let row = 1; row < size; row++) {
		if (rows.time[row] === 0 && rows.thread[row] === rows.thread[row - 1])
			rows.node[row] += rows.node[row - 1];
	}
	for (let row = 1; row < size; row++)
		rows.time[row] += rows.time[row - 1];
	return rows;
}

// `sides` holds one set of rows or, in a diff, those before and those after.
function readEvent(reader, clock) {
	const name = reader.text();
	const isTime = reader.number() === 1;
	const weighs = ["periods", "CPU time", "waits", "wall"][reader.number()];
	const hasIntervals = weighs !== "periods";
	return { ...clock, name, isTime, weighs, hasIntervals, sides: reader.list(readRows) };
}

async function loadProfile(base64) {
	const text = atob(base64);
	const packed = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++)
		packed[i] = text.charCodeAt(i);

	const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
	const reader = new Reader(new Uint8Array(await new Response(stream).arrayBuffer()));
	const heading = { title: reader.text(), subtitle: reader.text() };
	const inverted = reader.number() === 1;
	const clock = { origin: reader.number(), tick: reader.number(), ticks: reader.number() };
	return {
		...heading,
		inverted,
		frames: reader.list(readFrame),
		threads: reader.list(readThread),
		tree: readTree(reader),
		events: reader.list(() => readEvent(reader, clock)),
	};
}
