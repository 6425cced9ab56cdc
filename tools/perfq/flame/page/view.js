// The view is all that the user chose. It is kept in the fragment of the page's address, so that
// a link or a reload shows the same, and each step is an entry of the browser's history.
//
// An address can come from anywhere: whatever in it does not fit the profile is left at its
// default. Functions go by a hash of their names, which outlives drawing the page again.
"use strict";
/* exported ViewHistory */

const HASH_MODULUS = 2 ** 45 - 55;

function functionKey({ name, label, module, kind }) {
	const text = [name, label, module, kind].join("\n");
	let hash = 0;
	for (let i = 0; i < text.length; i++)
		hash = (hash * 131 + text.charCodeAt(i)) % HASH_MODULUS;
	return hash.toString(36);
}

// For each member of a view: its default, and how it is written and read.
function viewFields({ frames, inverted, events: [{ origin, tick, ticks }] }, hasRoom) {
	let byKey = null;
	const keyOf = frame => functionKey(frames[frame]);
	const frameOf = key => {
		byKey = byKey || new Map(frames.map((frame, at) => [functionKey(frame), at]));
		return byKey.get(key) || null;
	};
	const text = usual => ({ usual, write: String, read: String });
	const flag = usual => ({ usual, write: Number, read: word => word === "1" });
	const secondsOf = at => (origin + at * tick) / 1e9;
	const tickOf = seconds =>
		Math.max(0, Math.min(ticks, Math.round((seconds * 1e9 - origin) / tick)));
	const readRange = words => {
		const [from, to] = words.split("_").map(tickOf);
		return from < to ? { from, to } : null;
	};

	return {
		event: text(""),
		thread: text(""),
		modules: text(""),
		widths: text("after"),
		inverted: flag(inverted),
		list: flag(hasRoom),
		range: {
			usual: null,
			write: ({ from, to }) => `${secondsOf(from)}_${secondsOf(to)}`,
			read: readRange,
		},
		zoom: {
			usual: [],
			write: path => path.map(keyOf).join("."),
			read: words => words.split(".").map(frameOf).filter(Boolean),
		},
		search: text(""),
		pick: { usual: null, write: keyOf, read: frameOf },
	};
}

class ViewHistory {
	// `onMove` gets the view when the user goes back or forward, or edits the address.
	constructor(profile, hasRoomForList, onMove) {
		this.fields = viewFields(profile, hasRoomForList);
		this.gesture = null;
		addEventListener("popstate", () => {
			this.gesture = null;
			onMove(this.read());
		});
	}

	read(fragment = location.hash.slice(1)) {
		const given = new URLSearchParams(fragment);
		const view = {};

		for (const [name, { usual, read }] of Object.entries(this.fields))
			view[name] = given.has(name) ? read(given.get(name)) : usual;
		return view;
	}

	// The names of the members in which two views differ.
	differences(view, other) {
		return Object.keys(this.fields).filter(
			name => JSON.stringify(view[name]) !== JSON.stringify(other[name]));
	}

	// Steps that follow one another with the same `gesture`, such as typing, make one entry.
	write(view, gesture) {
		const words = this.differences(view, this.read(""))
			.map(name => [name, this.fields[name].write(view[name])]);
		const fragment = String(new URLSearchParams(words));
		const goesOn = gesture && gesture === this.gesture;

		if (fragment === location.hash.slice(1))
			return;
		this.gesture = gesture;
		try {
			history[goesOn ? "replaceState" : "pushState"](null, "", `#${fragment}`);
		} catch (error) {
			// A browser refuses this in a sandbox, or when it is asked too often.
			if (!(error instanceof DOMException))
				throw error;
		}
	}
}
