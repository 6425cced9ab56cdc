// Shows a view. Each of its members names the first stage that a change of it spoils; that stage
// and the later ones run once, before the next frame is shown.
"use strict";
/* global element, loadProfile, withHidden, ViewSelection, ViewHistory, Search, Matches, Palette */
/* global CallerBox, CalleeBox, pathOf, followPath, Graph, Strip, Panel */
/* global showHeading, showMenus, showLegend, showSelection, showMatches, showCursor */
/* global listenToControls, listenToPointer, listenToKeys */

const STAGE = {
	MODULES: 0, EVENT: 1, THREADS: 2, SUMS: 3, BOXES: 4, MATCHES: 5, LAYOUT: 6, PAINT: 7,
	SEARCHING: 8, DONE: 9,
};
const SPOILS = {
	modules: STAGE.MODULES,
	event: STAGE.EVENT,
	thread: STAGE.THREADS,
	widths: STAGE.THREADS,
	range: STAGE.SUMS,
	inverted: STAGE.BOXES,
	search: STAGE.MATCHES,
	pick: STAGE.MATCHES,
	list: STAGE.MATCHES,
	zoom: STAGE.LAYOUT,
};
const LEAST_WIDTH_FOR_PANEL = 1400;
const LEAST_MATCH_SHARE = 0.05; // Of the width, for the match that the cursor is taken to.

class Page {
	constructor(profile) {
		this.selection = new ViewSelection(profile);
		this.history = new ViewHistory(profile, innerWidth >= LEAST_WIDTH_FOR_PANEL,
			view => this.show(view));
		this.search = new Search(profile.frames, () => this.spoil(STAGE.MATCHES));
		this.graph = new Graph(element("graph"), element("extent"), element("flames"));
		this.strip = new Strip(element("strip"),
			range => this.show({ ...this.view, range }),
			gesture => this.history.write(this.view, gesture));
		this.panel = new Panel(frame => this.pick(frame));
		this.view = this.history.read();
		this.cursor = null; // The box that the footer describes.
		this.stage = STAGE.MODULES;

		showHeading(this.selection);
		listenToControls(this);
		listenToPointer(this);
		listenToKeys(this);
		this.update();
		element("graph").focus();
	}

	get profile() {
		return this.selection.profile;
	}

	// Whether the view is on the screen.
	get isSettled() {
		return this.stage === STAGE.DONE;
	}

	show(view) {
		const changed = this.history.differences(view, this.view);

		this.view = view;
		if (changed.includes("inverted"))
			this.cursor = null;
		if (changed.includes("zoom") || changed.includes("inverted"))
			this.isZoomInSight = false;
		this.spoil(Math.min(STAGE.PAINT, ...changed.map(name => SPOILS[name])));
	}

	// What the controls do.

	change(changes, gesture = null) {
		this.show({ ...this.view, ...changes });
		this.history.write(this.view, gesture);
	}

	setDark(dark) {
		this.dark = document.documentElement.classList.toggle("dark", dark);
		this.palette = null;
		this.spoil(STAGE.MATCHES);
	}

	invert() {
		this.change({ inverted: !this.view.inverted, zoom: [] });
	}

	togglePanel() {
		this.change({ list: !(this.view.list || this.view.pick), pick: null });
	}

	// The root is no function.
	pick(frame) {
		this.change({ pick: frame || null, search: "" });
	}

	zoom(box, gesture) {
		this.cursor = box;
		element("tooltip").hidden = true;
		this.change({ zoom: pathOf(box) }, gesture);
		this.update();
	}

	moveTo(cell) {
		if (!cell)
			return;
		this.cursor = cell.box;
		this.graph.reveal(cell.depth);
		this.spoil(STAGE.PAINT);
	}

	// Zooms, in or out, only if the match could not be seen otherwise.
	nextMatch(step) {
		this.update();
		const { matches, root, view } = this;
		const box = matches && matches.advance(root, view.inverted, step);
		const weight = ({ sums }) => sums[this.selection.side].weight;
		const shows = zoom => weight(box) >= LEAST_MATCH_SHARE * weight(zoom);

		if (!box)
			return;
		if (!this.graph.cellOf(box) || !shows(this.zoomed)) {
			let zoom = box;
			while (zoom.parent && shows(zoom.parent))
				zoom = zoom.parent;
			this.zoom(zoom, "tour");
		}
		element("graph").focus();
		this.moveTo(this.graph.cellOf(box));
	}

	stepBack() {
		const { search, pick, zoom } = this.view;

		element("graph").focus();
		if (search || pick)
			this.change({ search: "", pick: null });
		else
			this.change(zoom.length ? { zoom: [] } : { range: null });
	}

	reset() {
		const { event, widths, inverted, list } = this.view;

		this.change({ ...this.history.read(""), event, widths, inverted, list });
	}

	// The stages.

	spoil(stage) {
		if (this.stage > STAGE.PAINT)
			requestAnimationFrame(() => this.update());
		this.stage = Math.min(this.stage, stage);
	}

	update() {
		const { stage, selection, view } = this;

		if (stage <= STAGE.MODULES) {
			selection.chooseModules(view.modules);
			this.matches = null;
		}
		if (stage <= STAGE.EVENT) {
			selection.chooseEvent(view.event);
			this.strip.event = selection.event;
			this.palette = null;
		}
		if (stage <= STAGE.THREADS) {
			selection.chooseThreads(view.thread, view.widths);
			showMenus(selection);
		}
		if (stage <= STAGE.SUMS) {
			selection.chooseRange(view.range);
			this.strip.range = view.range;
			this.panel.forget();
		}
		if (stage <= STAGE.BOXES)
			this.makeBoxes();
		if (stage <= STAGE.MATCHES)
			this.match(stage <= STAGE.BOXES);
		if (stage <= STAGE.LAYOUT)
			this.layOut();
		if (stage <= STAGE.PAINT)
			this.paint();
		this.stage = this.search.isPending ? STAGE.SEARCHING : STAGE.DONE;
	}

	makeBoxes() {
		const { profile, sides, side } = this.selection;

		if (this.view.inverted)
			this.root = CalleeBox.root(profile, sides);
		else
			this.root = new CallerBox(profile.tree, sides);
		this.cursor = followPath(this.root, this.cursor ? pathOf(this.cursor) : [], side);
		element("invert").setAttribute("aria-pressed", this.view.inverted);
		showSelection(this.selection, this.root);
	}

	// What is marked is what the search found, or else the picked function.
	match(hasNewBoxes) {
		const { selection, profile: { frames }, view: { search, pick, list } } = this;
		const found = this.found = this.search.find(search);
		const flags = found ? found.flags : null;
		const marked = flags || pick;

		if (!marked) {
			this.matches = null;
		} else if (!this.matches || marked !== this.marked) {
			this.matches = new Matches(selection,
				flags || Uint8Array.from(frames, (_, frame) => frame === pick));
			this.matches.weigh();
		} else if (hasNewBoxes) {
			this.matches.weigh();
		}
		this.marked = marked;
		if (element("search").value !== search)
			element("search").value = search;
		if (!this.palette) {
			this.palette = new Palette(frames, selection.event, this.dark);
			showLegend(this.palette, selection.shown);
		}
		element("side").hidden = !(list || pick);
		element("list").setAttribute("aria-pressed", !element("side").hidden);
		if (list || pick)
			this.panel.show(selection, this.palette, pick, flags);
	}

	// The zoom is kept as far as its frames are.
	layOut() {
		const { shown, side } = this.selection;
		const path = this.view.zoom.filter(frame => shown[frame]);

		this.zoomed = followPath(this.root, path, side);
		this.graph.layOut(this.zoomed, side, this.view.inverted);
		if (!this.isZoomInSight)
			this.graph.revealZoom();
		this.isZoomInSight = true;
		this.cursor = this.cursorCell().box;
	}

	cursorCell() {
		return this.graph.cellOf(this.cursor) || this.graph.cellOf(this.zoomed);
	}

	paint() {
		const { selection, palette, matches, cursor, profile: { frames } } = this;

		this.graph.paint({ palette, frames, matches, cursor });
		this.strip.paint(palette, selection.overTime, selection.side,
			matches && matches.overTime);
		showMatches(matches, this.found);
		showCursor(selection, cursor, this.root);
	}
}

loadProfile(element("profile").textContent).then(profile => {
	window.page = new Page(withHidden(profile));
}).catch(error => {
	element("name").textContent = `Cannot show this flame graph: ${error.message}`;
});
