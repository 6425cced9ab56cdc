// Lays boxes out in rows and paints them. The canvas is only as large as the window and stays in
// place while an empty element scrolls behind it, so the depth of the stacks costs nothing.
//
// A cell is a box with its place: {box, depth, x, width}. Each row is sorted by x. Neighbours too
// narrow to be cells are painted as one grey crowd, lest their room pass for their parent's own.
// Such a sliver that holds a match gets a tick in the colour of matches.
"use strict";
/* exported Graph */
/* global briefSums, fitCanvas, shortNames */

const ROW_HEIGHT = 19;
const LEAST_WIDTH = 0.5;
const LEAST_LABEL_WIDTH = 28;
const LEAST_CHARACTER_WIDTH = 3;
const LEAST_FIGURE_WIDTH = 120;
const TICK_WIDTH = 2;

function fitLabel(context, whole, width) {
	const fits = text => text.length * LEAST_CHARACTER_WIDTH < width &&
		context.measureText(text).width <= width;
	if (fits(whole))
		return whole;

	const forms = shortNames(whole);
	const name = forms.find(fits) || forms.pop();
	let length = Math.min(name.length, Math.ceil(width / LEAST_CHARACTER_WIDTH));
	let label = name.slice(0, length);

	for (let used; length > 0 && (used = context.measureText(label).width) > width;) {
		length = Math.min(length - 1, Math.floor(length * width / used));
		label = `${name.slice(0, length)}\u2026`;
	}
	return length > 0 ? label : "";
}

class Graph {
	constructor(scroller, extent, canvas) {
		Object.assign(this, { scroller, extent, canvas });
		Object.assign(this, { rows: [], crowds: [], slivers: [] });
		this.zoomDepth = 0;
		this.downward = false;
		this.offset = 0; // How far the root's edge is scrolled out of view.
		this.scrollTop = 0;
	}

	// Fills the width with `zoom`, sizing boxes by the weights of one side.
	layOut(zoom, side, downward) {
		const width = this.scroller.clientWidth;
		const scale = zoom.sums[side].weight && width / zoom.sums[side].weight;
		const path = [];

		for (let box = zoom; box; box = box.parent)
			path.unshift(box);
		Object.assign(this, { side, downward, isBlank: !scale, slivers: [], ticks: null });
		this.zoomDepth = path.length - 1;
		this.rows = path.map((box, depth) => [{ box, depth, x: 0, width }]);
		this.crowds = [];

		for (let depth = path.length; depth === this.rows.length; depth++) {
			const row = this.rows[depth - 1].flatMap(
				cell => this.placeChildren(cell, side, scale));
			if (row.length)
				this.rows.push(row);
		}
		this.extent.style.height = `${this.scroller.clientHeight + this.slack()}px`;
		this.scrollTo(this.offset);
	}

	placeChildren(parent, side, scale) {
		const depth = parent.depth + 1;
		const cells = [];
		let { x } = parent;
		let crowdX = x;
		const endCrowd = () => {
			if (x - crowdX >= LEAST_WIDTH)
				this.crowds.push({ depth, x: crowdX, width: x - crowdX });
		};

		for (const box of parent.box.children()) {
			const width = box.sums[side].weight * scale;
			if (width >= LEAST_WIDTH) {
				endCrowd();
				cells.push({ box, depth, x, width });
				crowdX = x + width;
			} else if (width > 0) {
				this.slivers.push({ box, depth, x });
			}
			x += width;
		}
		endCrowd();
		return cells;
	}

	slack() {
		const rows = this.rows.length + (this.slivers.length ? 1 : 0);
		return Math.max(0, rows * ROW_HEIGHT - this.scroller.clientHeight);
	}

	scrollTo(offset) {
		this.offset = Math.max(0, Math.min(offset, this.slack()));
		this.scroller.scrollTop = this.downward ? this.offset : this.slack() - this.offset;
		this.scrollTop = this.scroller.scrollTop;
	}

	// Our own scrolling is reported too, and later, when the window's size may have changed.
	followScroll() {
		if (this.scroller.scrollTop === this.scrollTop)
			return;
		this.scrollTop = this.scroller.scrollTop;
		this.offset = this.downward ? this.scrollTop : this.slack() - this.scrollTop;
	}

	reveal(depth) {
		const least = (depth + 1) * ROW_HEIGHT - this.scroller.clientHeight;
		this.scrollTo(Math.min(Math.max(this.offset, least), depth * ROW_HEIGHT));
	}

	// Scrolls the zoomed box's ancestors away, but for a few, as far as that shows more rows.
	revealZoom() {
		this.scrollTo((this.zoomDepth - 3) * ROW_HEIGHT);
	}

	top(depth) {
		const distance = depth * ROW_HEIGHT - this.offset;
		const height = this.scroller.clientHeight;
		return this.downward ? distance : height - ROW_HEIGHT - distance;
	}

	cellAt(x, y) {
		const distance = this.downward ? y : this.scroller.clientHeight - y;
		const row = this.rows[Math.floor((distance + this.offset) / ROW_HEIGHT)] || [];
		return row.find(cell => !this.isBlank && x >= cell.x && x < cell.x + cell.width);
	}

	cellOf(box) {
		return this.rows.flat().find(cell => cell.box === box);
	}

	// The cell that an arrow key leads to, if any: the next in the row, the parent, or the
	// widest child.
	neighbour(cell, key) {
		const row = this.rows[cell.depth];
		if (key === "ArrowLeft" || key === "ArrowRight")
			return row[row.indexOf(cell) + (key === "ArrowLeft" ? -1 : 1)];
		if ((key === "ArrowUp") === this.downward)
			return this.cellOf(cell.box.parent);
		return (this.rows[cell.depth + 1] || [])
			.filter(child => child.box.parent === cell.box)
			.sort((a, b) => b.width - a.width)[0];
	}

	// `look` is {palette, frames, matches, cursor}. New matches need a new layout.
	paint(look) {
		const { clientWidth: width, clientHeight: height } = this.scroller;
		const context = fitCanvas(this.canvas, width, height);

		this.canvas.style.width = `${width}px`;
		this.canvas.style.height = `${height}px`;
		if (this.isBlank)
			return;
		context.fillStyle = look.palette.line;
		for (const { x, depth, width: size } of this.crowds)
			context.fillRect(x, this.top(depth), size, ROW_HEIGHT - 1);
		this.rows.forEach((row, depth) => {
			const y = this.top(depth);
			if (y > -ROW_HEIGHT && y < height)
				row.forEach(cell => this.paintCell(context, cell, y, look));
		});
		if (look.matches)
			this.paintTicks(context, look);
	}

	// A sliver beyond a match that is drawn needs no tick, nor one that another's tick covers.
	findTicks({ frames, nodes }) {
		const ticks = [];
		const isMatched = box => {
			while (box && !frames[box.frame])
				box = box.parent;
			return Boolean(box);
		};
		let last = { depth: -1 };

		for (const sliver of this.slivers) {
			const { box, depth, x } = sliver;
			const isCovered = depth === last.depth && x < last.x + TICK_WIDTH;
			if (!isCovered && !isMatched(box.parent) && box.holds(nodes, this.side))
				ticks.push(last = sliver);
		}
		return ticks;
	}

	paintTicks(context, { palette, matches }) {
		const most = this.scroller.clientWidth - TICK_WIDTH;

		this.ticks = this.ticks || this.findTicks(matches);
		context.globalAlpha = 1;
		context.fillStyle = palette.accent;
		for (const { depth, x } of this.ticks) {
			const y = this.top(depth);
			context.fillRect(Math.min(x, most), y, TICK_WIDTH, ROW_HEIGHT - 1);
		}
	}

	paintCell(context, cell, y, { palette, frames, matches, cursor }) {
		const { box, depth, x, width } = cell;
		const matched = matches && box.parent && matches.frames[box.frame];
		const faded = !matched && (matches || depth < this.zoomDepth);
		const hollow = !matched && frames[box.frame].kind === "gap";

		context.globalAlpha = faded ? 0.4 : 1;
		context.fillStyle = matched ? palette.match : palette.ofBox(box);
		if (hollow)
			this.paintGap(context, cell, y, palette);
		else
			context.fillRect(x, y, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
		context.globalAlpha = 1;
		context.fillStyle = faded || hollow ? palette.ink : palette.label;
		if (width >= LEAST_LABEL_WIDTH)
			this.paintLabel(context, cell, y + ROW_HEIGHT / 2, frames[box.frame].name);

		// The cursor's function is outlined wherever else it is, too.
		if (box === cursor || (box.frame === cursor.frame && width >= 3)) {
			const inside = Math.max(1, width - 2);
			context.globalAlpha = box === cursor ? 1 : 0.45;
			context.strokeStyle = palette.ink;
			context.strokeRect(x + 0.5, y + 0.5, inside, ROW_HEIGHT - 2);
		}
	}

	paintGap(context, { x, width }, y, palette) {
		context.strokeStyle = palette.faint;
		context.setLineDash([3]);
		context.strokeRect(x + 0.5, y + 0.5, Math.max(0, width - 2), ROW_HEIGHT - 2);
		context.setLineDash([]);
	}

	paintLabel(context, { box, x, width }, y, name) {
		const label = fitLabel(context, name, width - 8);

		context.fillText(label, x + 4, y);
		if (width < LEAST_FIGURE_WIDTH)
			return;

		const figure = briefSums(box.sums, this.rows[0][0].box.sums);
		const left = x + width - 6 - context.measureText(figure).width;
		if (left > x + 16 + context.measureText(label).width) {
			context.globalAlpha = 0.6;
			context.fillText(figure, left, y);
		}
	}
}
