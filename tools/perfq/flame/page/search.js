// Finds the functions that a query means. It is first tried as perfq's FUNC, by the rules of
// filter_function() in query/filters.c. Only if that names nothing is it a module, a part of a name
// in either case, or a /regular expression/.
//
// A result is {flags, how}, with a flag for each frame, or else {problem}.
"use strict";
/* exported Search */

const DOTS = /\.{2,}/;
const PATTERN_PATIENCE_MS = 1000;
const TOO_SLOW = { problem: "that expression takes too long" };

// Where the last of `parts` ends, if `text` has them in order from `start` on; else -1.
function endOfParts(text, parts, start) {
	return parts.reduce((from, part) => {
		const at = from < 0 ? -1 : text.indexOf(part, from);
		return at < 0 ? -1 : at + part.length;
	}, start);
}

// A test for whole texts, in which two or more dots stand for anything.
function dotsTest(query) {
	const [first, ...parts] = query.split(DOTS);
	const last = parts.pop();

	if (last === undefined)
		return text => text === query;
	return text => {
		const end = text.startsWith(first) ? endOfParts(text, parts, first.length) : -1;
		return end >= 0 && end + last.length <= text.length && text.endsWith(last);
	};
}

function functionTest(query) {
	const fits = dotsTest(query);
	const [, module, address] = query.match(/^(.*)\+0x0*([0-9a-fA-F]+)$/) || [];
	const nameless = address && `${module}+0x${address.toLowerCase()}`;
	const isPlaced = ({ plain, file, line }) => query.includes(" (") &&
		(fits(`${plain} (${file})`) || fits(`${plain} (${file}:${line})`));
	const isNamed = frame => fits(frame.plain) || frame.plain.startsWith(`${query}(`) ||
		(query.startsWith("_") && fits(frame.linkage)) || isPlaced(frame);

	return frame => (frame.plain && isNamed(frame)) || frame.name === nameless ||
		[frame.name, frame.linkage, frame.label].includes(query) ||
		query === `${frame.plain || frame.name}#${frame.id}`;
}

function partTest(query) {
	const parts = query.toLowerCase().split(DOTS);

	return frame => endOfParts(frame.name.toLowerCase(), parts, 0) >= 0;
}

// Runs as a worker, since nothing else can stop a pattern that would take for ever. It first says
// that it has begun, so that a slow start is not held against the pattern.
function matchPattern({ data: { pattern, names } }) {
	postMessage(null);
	postMessage(Uint8Array.from(names, name => pattern.test(name)));
}

class Search {
	// `onFound` is called when a result comes late.
	constructor(frames, onFound) {
		Object.assign(this, { frames, onFound, query: "", result: null, stop: null });
	}

	get isPending() {
		return this.stop !== null;
	}

	// The result, which is the same object for the same query; null for none, or none yet.
	find(typed) {
		const query = typed.trim();

		if (query !== this.query) {
			if (this.stop)
				this.stop();
			this.query = query;
			this.result = query ? this.begin(query) : null;
		}
		return this.result;
	}

	// The root and a gap are no functions, though a gap can be found by its whole name.
	flag(test) {
		return Uint8Array.from(this.frames, (frame, at) => at > 0 &&
			(frame.kind === "gap" ? frame.name === this.query : test(frame, at)));
	}

	begin(query) {
		const tries = [
			["", functionTest(query)],
			["by module", frame => frame.module === query],
		];

		for (const [how, test] of tries) {
			const flags = this.flag(test);
			if (flags.includes(1))
				return { flags, how };
		}
		if (/^\/.+\/$/.test(query))
			return this.beginPattern(query.slice(1, -1));
		return { flags: this.flag(partTest(query)), how: "by part of the name" };
	}

	beginPattern(source) {
		let pattern;
		try {
			pattern = new RegExp(source);
		} catch (error) {
			return { problem: "not a regular expression" };
		}
		const code = URL.createObjectURL(new Blob([`onmessage = ${matchPattern}`]));
		const worker = new Worker(code);
		const finish = result => {
			this.stop();
			this.result = result;
			this.onFound();
		};
		let timer = null;

		this.stop = () => {
			worker.onmessage = worker.onerror = this.stop = null;
			worker.terminate();
			clearTimeout(timer);
			URL.revokeObjectURL(code);
		};
		worker.onerror = () => finish({ problem: "that expression cannot be tried" });
		worker.onmessage = ({ data }) => {
			const isFound = (_, at) => data[at];
			if (data)
				finish({ flags: this.flag(isFound), how: "by expression" });
			else
				timer = setTimeout(finish, PATTERN_PATIENCE_MS, TOO_SLOW);
		};
		worker.postMessage({ pattern, names: this.frames.map(frame => frame.name) });
		return null;
	}
}
