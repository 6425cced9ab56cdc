// The time strip: weight over time, on which a range is selected. A range is {from, to} in ticks,
// or null for all of the time.
"use strict";
/* exported Strip */
/* global fitCanvas, formatTime */

const AXIS_HEIGHT = 17;
const MOST_BARS = 240;
const ROWS_PER_BAR = 4;
const LEAST_DRAG = 3;
const KEY_STEPS = 20;

// The least of 1, 2, 5, 10, 20... that is `least` or more.
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
	return power * [1, 2, 5, 10].find(factor => power * factor >= least);
}

class Strip {
	// `onSelect` gets each range on the way. `onSettle` follows the last, with its gesture.
	constructor(canvas, onSelect, onSettle) {
		Object.assign(this, { canvas, onSelect, onSettle });
		Object.assign(this, { event: null, range: null, anchor: null });
		canvas.addEventListener("pointerdown", pointer => {
			canvas.setPointerCapture(pointer.pointerId);
			this.anchor = pointer.offsetX;
			this.drag(pointer);
		});
		canvas.addEventListener("pointermove", pointer => this.drag(pointer));
		canvas.addEventListener("pointerup", pointer => {
			this.drag(pointer);
			this.release();
		});
		canvas.addEventListener("pointercancel", () => this.release());
		canvas.addEventListener("keydown", key => this.press(key));
	}

	select(range) {
		this.range = range;
		this.onSelect(range);
	}

	release() {
		this.anchor = null;
		this.onSettle(null);
	}

	drag({ offsetX: x }) {
		if (this.anchor === null)
			return;
		const { ticks } = this.event;
		const scale = ticks / this.canvas.clientWidth;
		const from = Math.max(0, Math.floor(Math.min(x, this.anchor) * scale));
		const to = Math.min(ticks, Math.ceil(Math.max(x, this.anchor) * scale));
		const dragged = Math.abs(x - this.anchor) >= LEAST_DRAG && from < to;
		this.select(dragged ? { from, to } : null);
	}

	press(key) {
		if (key.key !== "ArrowLeft" && key.key !== "ArrowRight")
			return;
		const { ticks } = this.event;
		const step = Math.ceil(ticks / KEY_STEPS);
		const move = key.key === "ArrowLeft" ? -step : step;
		const { from, to } = this.range || { from: -move, to: step - move };

		key.preventDefault();
		if (key.shiftKey && this.range) {
			this.select({ from, to: Math.max(from + 1, Math.min(ticks, to + move)) });
		} else {
			const start = Math.max(0, Math.min(ticks - (to - from), from + move));
			this.select({ from: start, to: start + to - from });
		}
		this.onSettle("strip keys");
	}

	// The mean weight of a tick in each bar. Few rows get few bars, which are less ragged.
	bars(weights) {
		const { ticks, sides, hasIntervals } = this.event;
		const filled = Math.ceil(Math.max(...sides.map(rows => rows.size)) / ROWS_PER_BAR);
		const count = hasIntervals ? MOST_BARS : Math.min(MOST_BARS, filled);
		const span = roundStep(ticks / count);
		const bars = [];

		for (let from = 0; from < ticks; from += span) {
			const sum = weights.subarray(from, from + span).reduce((a, b) => a + b);
			bars.push({ from, to: Math.min(ticks, from + span), height: sum / span });
		}
		return bars;
	}

	// Each of `sides`, and `matched` unless it is null, has a number for each tick. The side
	// that does not give the widths is a line.
	paint(palette, sides, side, matched) {
		const { clientWidth: width, clientHeight } = this.canvas;
		const context = fitCanvas(this.canvas, width, clientHeight);
		const floor = clientHeight - AXIS_HEIGHT;
		const scale = width / this.event.ticks;
		const tallest = Math.max(...sides.flatMap(weights => this.bars(weights))
			.map(bar => bar.height)) || 1;
		const paintBars = (values, colour, most) => {
			context.fillStyle = colour;
			for (const { from, to, height } of this.bars(values)) {
				const left = Math.round(from * scale);
				const size = Math.max(1, Math.round(to * scale) - left - 1);
				const rise = (floor - 3) * height / tallest;
				context.fillRect(left, floor - rise, size, Math.min(rise, most));
			}
		};

		context.fillStyle = palette.panel;
		context.fillRect(0, 0, width, floor);
		paintBars(sides[side], palette.strip, Infinity);
		if (matched)
			paintBars(matched, palette.match, Infinity);
		if (sides.length === 2)
			paintBars(sides[1 - side], palette.faint, 2);
		if (this.range) {
			const left = this.range.from * scale;
			const right = this.range.to * scale;
			context.strokeStyle = palette.ink;
			context.fillStyle = palette.paper;
			context.globalAlpha = 0.7;
			context.fillRect(0, 0, left, floor);
			context.fillRect(right, 0, width - right, floor);
			context.globalAlpha = 1;
			context.strokeRect(left + 0.5, 0.5, right - left - 1, floor - 1);
		}
		this.paintAxis(context, palette, floor, width);
	}

	paintAxis(context, palette, y, width) {
		const duration = this.event.ticks * this.event.tick;
		const step = roundStep(duration * 90 / width);

		context.font = "11px system-ui, sans-serif";
		context.fillStyle = palette.faint;
		for (let time = 0; time < duration * (1 - 50 / width); time += step) {
			const x = Math.round(time / duration * width);
			context.fillRect(x, y, 1, 5);
			context.fillText(formatTime(this.event.origin + time, 9), x + 4, y + 10);
		}
	}
}
