// How figures are worded and boxes are coloured. svg.c uses the same light colours.
"use strict";
/* exported formatTime, formatShare, formatGain, describeSums, isNoise, shortNames */
/* exported element, SEPARATOR, briefSums, Palette, fitCanvas */

const SEPARATOR = " \u00b7 ";
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"], [1, "ns"]];

const element = id => document.getElementById(id);

function formatTime(ns, digits = 3) {
	const [size, unit] = TIME_UNITS.find(([least]) => ns >= least) || [1, "s"];
	return `${Number((ns / size).toPrecision(digits))} ${unit}`;
}

function formatCount(count) {
	return count.toLocaleString("en-US");
}

function formatShare(part, whole) {
	return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

function formatWeight(event, weight) {
	if (event.isTime)
		return formatTime(weight);
	return `${formatCount(weight)} ${event.name}`;
}

// A difference of two weights, in few characters.
function formatGain(event, gain) {
	const size = Math.abs(gain);
	const short = event.isTime ? formatTime(size) :
		size.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
	return gain ? (gain < 0 ? "-" : "+") + short : "0";
}

// A name, then ever shorter forms of it: without template arguments and parameters, and then with
// only its last two parts. The end of a C++, Rust, Java or Go name says the most.
function shortNames(name) {
	let bare = name;
	for (let longer = ""; bare !== longer;) {
		longer = bare;
		bare = bare.replace(/(?<=\w)(?<!operator)(<[^<>]*>|\([^()]*\))/g, "");
	}
	const [, last] = bare.match(/(?:::|\/)([\w$]+(?:::|\.)[\w$~]+)(?: const)?$/) || [];
	return [...new Set([name, bare, last || bare])];
}

// Sampling noise is three standard deviations of the difference between two Poisson counts.
function isNoise(before, after) {
	const variance = sums => sums.samples && sums.weight * sums.weight / sums.samples;
	const deviation = Math.sqrt(variance(before) + variance(after));
	return Math.abs(after.weight - before.weight) <= 3 * deviation;
}

function formatChange(before, after) {
	const percent = 100 * (after.weight - before.weight) / before.weight;
	if (!before.weight || !after.weight)
		return after.weight ? "new" : "gone";
	return `${percent < 0 ? "" : "+"}${percent.toFixed(1)}%`;
}

// The one figure that a wide box has room for.
function briefSums(sums, whole) {
	if (sums.length === 1)
		return `${(100 * sums[0].weight / whole[0].weight).toFixed(1)}%`;
	return isNoise(...sums) ? "" : formatChange(...sums);
}

function describeChange(event, before, after) {
	const parts = [
		`${formatWeight(event, before.weight)} \u2192 ${formatWeight(event, after.weight)}`,
	];

	if (before.weight || after.weight)
		parts.push(formatChange(before, after));
	if ((before.weight || after.weight) && isNoise(before, after))
		parts.push("within sampling noise");
	return parts;
}

// `whole` is the root's sums, or null when the root itself is described.
function describeSums(event, sums, whole) {
	if (sums.length === 2)
		return describeChange(event, sums[0], sums[1]);

	const { weight, samples, self } = sums[0];
	const nouns = { periods: "sample", waits: "wait", wall: "interval" };
	const noun = nouns[event.weighs] + (samples === 1 ? "" : "s");
	const parts = [formatWeight(event, weight), `${formatCount(samples)} ${noun}`];
	if (whole)
		parts.unshift(formatShare(weight, whole[0].weight));
	if (whole && self !== null)
		parts.push(`self ${formatShare(self, whole[0].weight)}`);
	return parts;
}

// Hue on and off the CPU, and saturation, for each kind of code.
const KINDS = {
	program: { hue: 20, offCpuHue: 212, saturation: 88 },
	library: { hue: 42, offCpuHue: 190, saturation: 82 },
	kernel: { hue: 168, offCpuHue: 236, saturation: 42 },
	JIT: { hue: 92, offCpuHue: 150, saturation: 48 },
	interpreted: { hue: 335, offCpuHue: 315, saturation: 62 },
	unnamed: { hue: 30, offCpuHue: 210, saturation: 8 },
	wait: { hue: 212, offCpuHue: 280, saturation: 70 },
};
const HUE_MORE = 4;
const HUE_LESS = 214;
const HUE_MATCH = 280;
const LABEL_INK = "#16181d";

function hashText(text) {
	return new TextEncoder().encode(text).reduce((hash, byte) => (hash * 31 + byte) % 65521, 0);
}

class Palette {
	constructor(frames, event, dark) {
		const style = getComputedStyle(document.documentElement);
		for (const name of ["paper", "panel", "line", "ink", "faint", "accent"])
			this[name] = style.getPropertyValue(`--${name}`);
		Object.assign(this, { frames, event, dark, cache: new Map() });
		this.match = this.tint(HUE_MATCH, 95, dark ? 0 : 0.55);
		this.neutral = this.tint(0, 0, dark ? 0.8 : 0);
		this.label = LABEL_INK;
		this.strip = this.ofKind(event.sides.length === 2 ? "unnamed" : "program", 4);
	}

	// `strength` runs from 0, the palest, to 1. Dark labels are legible on all of them.
	tint(hue, saturation, strength) {
		if (this.dark)
			return `hsl(${hue} ${saturation * 0.8}% ${72 - 18 * strength}%)`;
		return `hsl(${hue} ${saturation}% ${90 - 28 * strength}%)`;
	}

	// The shade, 0 to 4, sets neighbours apart.
	ofKind(kind, shade) {
		const { hue, offCpuHue, saturation } = KINDS[kind];
		const base = this.event.weighs === "waits" ? offCpuHue : hue;
		return this.tint(base + 2 * shade - 4, saturation, 0.4 + 0.1 * shade);
	}

	// The colour is full where a weight has doubled or halved.
	ofChange(before, after) {
		if (isNoise(before, after))
			return this.neutral;
		const larger = Math.max(before.weight, after.weight);
		const change = (after.weight - before.weight) / larger;
		const strength = Math.min(1, 0.1 + 1.8 * Math.abs(change));
		return this.tint(change > 0 ? HUE_MORE : HUE_LESS, 85, strength);
	}

	ofBox(box) {
		if (box.sums.length === 2)
			return this.ofChange(box.sums[0], box.sums[1]);
		return box.parent ? this.ofFrame(box.frame) : this.neutral;
	}

	ofFrame(frame) {
		if (!this.cache.has(frame)) {
			const { kind, name } = this.frames[frame];
			const colour = kind in KINDS && this.ofKind(kind, hashText(name) % 5);
			this.cache.set(frame, colour || this.neutral);
		}
		return this.cache.get(frame);
	}

	// As [label, colour]. `shown` has a flag for each frame.
	legend(shown) {
		if (this.event.sides.length === 2) {
			return [
				["more", this.tint(HUE_MORE, 85, 1)],
				["less", this.tint(HUE_LESS, 85, 1)],
				["within noise", this.neutral],
			];
		}
		const present = new Set(this.frames.map(({ kind }, at) => at && shown[at] && kind));
		return Object.keys(KINDS)
			.filter(kind => present.has(kind))
			.map(kind => [kind, this.ofKind(kind, 2)]);
	}
}

// Clears a canvas and gives it the screen's resolution. Returns a context in CSS pixels.
function fitCanvas(canvas, width, height) {
	const context = canvas.getContext("2d");
	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = "12px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}
