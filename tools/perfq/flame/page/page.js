// Ties the controls to the graph. A control changes the state and names the first stage that its
// change spoils; that stage and the later ones run once, before the next frame is shown.
//
// Names reach the document only as text nodes.
"use strict";
/* global loadProfile, CallerBox, CalleeBox, Sums, sumOverTime, sumThreads, findMatches */
/* global sumMatches, formatTime, formatShare, describeSums, Palette, Graph, Strip */
/* global FunctionTable, foldChoices, foldProfile */

const STAGE = { THREADS: 0, SUMS: 1, BOXES: 2, LAYOUT: 3, PAINT: 4, DONE: 5 };
const MOST_THREAD_CHOICES = 200;
const LEAST_WIDTH_FOR_TABLE = 1400;
const SEPARATOR = " \u00b7 ";

const element = id => document.getElementById(id);

// Returns a test for frames. Throws a SyntaxError for a bad regular expression.
function parseNameSearch(query) {
	if (query.length > 2 && query.startsWith("/") && query.endsWith("/")) {
		const pattern = new RegExp(query.slice(1, -1));
		return frame => pattern.test(frame.name);
	}
	const text = query.toLowerCase();
	return frame => frame.name.toLowerCase().includes(text) || frame.module === query;
}

function exactSearch(name) {
	return `/^${name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}$/`;
}

// A gap is no function, so only its whole name finds it.
function parseSearch(query) {
	const test = parseNameSearch(query);

	return frame => (frame.kind === "gap" ?
		[frame.name, exactSearch(frame.name)].includes(query) : test(frame));
}

// The frames that lead to a box: unlike the box, they outlive a change of selection.
function pathOf(box) {
	const path = [];
	for (; box.parent; box = box.parent)
		path.unshift(box.frame);
	return path;
}

// Each choice is {key, label, members, weight}: names that threads share, then single threads.
function threadChoices(profile, event) {
	const weights = sumThreads(profile.threads.length, event);
	const total = weights.reduce((a, b) => a + b, 0);
	const byName = new Map();
	const single = [];

	profile.threads.forEach(({ name, tid }, thread) => {
		const weight = weights[thread];
		if (!weight)
			return;
		const label = `${name} ${tid}`;
		single.push({ key: `#${thread}`, label, members: [thread], weight });
		const group = byName.get(name) || { key: `=${name}`, members: [], weight: 0 };
		group.members.push(thread);
		group.weight += weight;
		group.label = `${name}, ${group.members.length} threads`;
		byName.set(name, group);
	});

	const groups = [...byName.values()].filter(group => group.members.length > 1);
	return [groups, single]
		.map(list => list.sort((a, b) => b.weight - a.weight))
		.flatMap(list => list.slice(0, MOST_THREAD_CHOICES))
		.map(choice => ({
			...choice,
			label: `${choice.label} (${formatShare(choice.weight, total)})`,
		}));
}

class Page {
	constructor(profile) {
		this.unfolded = profile;
		this.folds = foldChoices(profile);
		this.graph = new Graph(element("graph"), element("extent"), element("flames"));
		this.strip = new Strip(element("strip"), range => this.selectRange(range));
		this.table = new FunctionTable(element("functions"),
			name => this.search(exactSearch(name)));
		this.inverted = profile.inverted;
		this.zoomPath = [];
		this.matches = null;
		this.cursor = null; // The box that the footer describes.
		this.stage = STAGE.DONE;

		document.title = element("title").textContent = profile.title;
		element("subtitle").textContent = profile.subtitle;
		element("event").append(...profile.events.map(event => new Option(event.name)));
		element("widths-label").hidden = profile.events[0].sides.length === 1;
		element("modules").append(new Option("all"),
			...this.folds.map(({ label }) => new Option(label)));
		this.selectModules();
		if (innerWidth >= LEAST_WIDTH_FOR_TABLE)
			this.toggleTable();
		this.listenToControls();
		this.listenToPointer();
		document.addEventListener("keydown", key => this.press(key));
		element("graph").focus();
	}

	listenToControls() {
		const system = matchMedia("(prefers-color-scheme: dark)");
		const on = (id, type, action) => element(id).addEventListener(type, action);

		this.setDark(system.matches);
		system.addEventListener("change", () => this.setDark(system.matches));
		on("theme", "click", () => this.setDark(!this.dark));
		on("help", "click", () => element("keys").showModal());
		on("event", "change", () => this.selectEvent());
		on("modules", "change", () => this.selectModules());
		on("thread", "change", () => this.spoil(STAGE.THREADS));
		on("widths", "change", () => this.spoil(STAGE.THREADS));
		on("invert", "click", () => this.invert());
		on("list", "click", () => this.toggleTable());
		on("reset", "click", () => this.reset());
		on("search", "input", () => this.search(element("search").value));
		on("graph", "scroll", () => {
			this.graph.followScroll();
			this.spoil(STAGE.PAINT);
		});
		new ResizeObserver(() => this.spoil(STAGE.LAYOUT)).observe(element("graph"));
	}

	listenToPointer() {
		const canvas = element("flames");
		const tooltip = element("tooltip");

		canvas.addEventListener("click", pointer => {
			const cell = this.graph.cellAt(pointer.offsetX, pointer.offsetY);
			if (cell)
				this.zoom(cell.box);
		});
		canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
		canvas.addEventListener("pointermove", pointer => {
			const cell = this.graph.cellAt(pointer.offsetX, pointer.offsetY);
			canvas.style.cursor = cell ? "pointer" : "";
			tooltip.hidden = !cell;
			if (!cell)
				return;
			this.showTooltip(cell.box, pointer);
			if (cell.box !== this.cursor) {
				this.cursor = cell.box;
				this.spoil(STAGE.PAINT);
			}
		});
	}

	showTooltip(box, { x, y }) {
		const tooltip = element("tooltip");
		const { name } = this.profile.frames[box.frame];

		tooltip.textContent = `${name}\n${this.describe(box)}`;
		tooltip.style.left = "0"; // Where it has the room to be measured.
		tooltip.style.top = `${Math.min(y + 18, innerHeight - tooltip.offsetHeight - 8)}px`;
		tooltip.style.left = `${Math.min(x + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
	}

	press(key) {
		if (key.ctrlKey || key.metaKey || key.altKey || element("keys").open)
			return;
		const inField = key.target.matches("input, select");
		const onGraph = key.target.matches("#graph, body");
		let action;

		if (key.key === "Escape")
			action = () => this.stepBack();
		else if (key.key === "Enter" && key.target === element("search"))
			action = () => this.nextMatch(1);
		else if (key.key === "Enter" && onGraph)
			action = () => this.zoom(this.cursor);
		else if (key.key.startsWith("Arrow") && onGraph)
			action = () => this.move(key.key);
		else if (!inField)
			action = this.shortcut(key.key);
		if (action) {
			key.preventDefault();
			this.update();
			action();
		}
	}

	shortcut(key) {
		const name = () => this.profile.frames[this.cursor.frame].name;
		return {
			"/": () => element("search").select(),
			"?": () => element("keys").showModal(),
			"0": () => this.reset(),
			"Backspace": () => this.zoom(this.zoomed.parent || this.root),
			"c": () => navigator.clipboard.writeText(name()),
			"f": () => this.search(exactSearch(name())),
			"i": () => this.invert(),
			"l": () => this.toggleTable(),
			"n": () => this.nextMatch(1),
			"N": () => this.nextMatch(-1),
			"t": () => this.setDark(!this.dark),
		}[key];
	}

	// What the controls do.

	setDark(dark) {
		this.dark = document.documentElement.classList.toggle("dark", dark);
		this.palette = null;
		this.spoil(STAGE.PAINT);
	}

	// The zoom is kept as far as its frames are.
	selectModules() {
		const fold = this.folds[element("modules").selectedIndex - 1];
		const profile = fold ? foldProfile(this.unfolded, fold.keeps) : this.unfolded;

		this.profile = profile;
		this.shown = new Uint8Array(profile.frames.length);
		for (const frame of profile.tree.frame)
			this.shown[frame] = 1;
		this.sides = profile.events[0].sides.map(() => new Sums(profile.tree));
		this.table.setProfile(profile);
		this.zoomPath = this.zoomPath.filter(frame => this.shown[frame]);
		this.selectEvent();
		this.search(element("search").value);
		if (this.root)
			this.update(); // No box of the earlier tree may be left to point at.
	}

	// The range is kept, and so is the thread if it has samples of the new event.
	selectEvent() {
		const select = element("thread");
		const chosen = select.value;
		const note = element("note");

		this.event = this.strip.event = this.profile.events[element("event").selectedIndex];
		this.choices = threadChoices(this.profile, this.event);
		note.textContent = this.event.sides.map(side => side.note).join("\n").trim();
		note.hidden = !note.textContent;
		select.replaceChildren(new Option("all", ""), ...this.choices.map(
			({ label, key }) => new Option(label, key, false, key === chosen)));
		this.palette = null;
		this.spoil(STAGE.THREADS);
	}

	selectRange(range) {
		this.strip.range = range;
		this.spoil(STAGE.SUMS);
	}

	search(query) {
		element("search").value = query;
		this.matches = this.matchedOverTime = this.matchedShare = null;
		try {
			if (query)
				this.matches = findMatches(this.profile, parseSearch(query));
		} catch (error) {
			if (!(error instanceof SyntaxError))
				throw error;
		}
		this.spoil(STAGE.PAINT);
	}

	invert() {
		this.inverted = !this.inverted;
		this.zoomPath = [];
		this.cursor = null;
		this.graph.offset = 0;
		this.spoil(STAGE.BOXES);
	}

	toggleTable() {
		const side = element("side");

		side.hidden = !side.hidden;
		element("list").setAttribute("aria-pressed", !side.hidden);
		this.spoil(STAGE.LAYOUT);
	}

	zoom(box) {
		this.zoomPath = pathOf(box);
		this.cursor = box;
		element("tooltip").hidden = true;
		this.spoil(STAGE.LAYOUT);
		this.update();
		this.graph.revealZoom();
		this.spoil(STAGE.PAINT);
	}

	move(arrow) {
		this.moveTo(this.graph.neighbour(this.cursorCell(), arrow));
	}

	moveTo(cell) {
		if (!cell)
			return;
		this.cursor = cell.box;
		this.graph.reveal(cell.depth);
		this.spoil(STAGE.PAINT);
	}

	// Goes through the visible matches, the widest first.
	nextMatch(step) {
		const cells = this.graph.rows.slice(1).flat()
			.filter(cell => this.matches && this.matches.frames[cell.box.frame])
			.sort((a, b) => b.width - a.width);
		const current = cells.findIndex(cell => cell.box === this.cursor);
		const next = current < 0 ? 0 : (current + step + cells.length) % cells.length;

		element("graph").focus();
		this.moveTo(cells[next]);
	}

	stepBack() {
		element("graph").focus();
		if (element("search").value)
			this.search("");
		else if (this.zoomPath.length)
			this.zoom(this.root);
		else
			this.selectRange(null);
	}

	reset() {
		element("thread").value = "";
		this.strip.range = null;
		this.zoomPath = [];
		this.graph.offset = 0;
		this.search("");
		this.spoil(STAGE.THREADS);
		if (element("modules").selectedIndex) {
			element("modules").selectedIndex = 0;
			this.selectModules();
		}
	}

	// The stages.

	spoil(stage) {
		if (this.stage === STAGE.DONE)
			requestAnimationFrame(() => this.update());
		this.stage = Math.min(this.stage, stage);
	}

	update() {
		const { stage } = this;
		this.stage = STAGE.DONE;
		if (stage <= STAGE.THREADS)
			this.chooseThreads();
		if (stage <= STAGE.SUMS)
			this.sum();
		if (stage <= STAGE.BOXES)
			this.makeBoxes();
		if (stage <= STAGE.LAYOUT)
			this.layOut();
		if (stage <= STAGE.PAINT)
			this.paint();
	}

	chooseThreads() {
		const choice = this.choices.find(({ key }) => key === element("thread").value);

		this.threads = new Uint8Array(this.profile.threads.length).fill(choice ? 0 : 1);
		for (const thread of choice ? choice.members : [])
			this.threads[thread] = 1;
		this.side = element("widths").value === "before" ? 0 : this.event.sides.length - 1;
		this.overTime = sumOverTime(this.event, this.event.sides[this.side], this.threads);
		this.matchedOverTime = null;
	}

	sum() {
		const { event, event: { tick }, threads } = this;
		const { from, to } = this.strip.range || { from: 0, to: event.ticks };

		event.sides.forEach((rows, side) => {
			this.sides[side].select(event, rows, threads, from * tick, to * tick);
		});
		this.matchedShare = null;
		this.tableIsCurrent = false;
	}

	makeBoxes() {
		if (this.inverted)
			this.root = CalleeBox.root(this.profile, this.sides);
		else
			this.root = new CallerBox(this.profile.tree, this.sides);
		this.cursor = this.follow(this.cursor ? pathOf(this.cursor) : []);
	}

	// The box at the end of a path, or the last on the way that has any weight.
	follow(path) {
		let box = this.root;
		for (const frame of path) {
			const child = box.children().find(other => other.frame === frame);
			if (!child || !child.sums[this.side].weight)
				break;
			box = child;
		}
		return box;
	}

	layOut() {
		this.zoomed = this.follow(this.zoomPath);
		this.graph.layOut(this.zoomed, this.side, this.inverted);
		this.cursor = this.cursorCell().box;
	}

	cursorCell() {
		return this.graph.cellOf(this.cursor) || this.graph.cellOf(this.zoomed);
	}

	paint() {
		const { event, matches, cursor, threads, profile: { frames } } = this;

		if (!this.palette)
			this.makePalette();
		if (matches && !this.matchedOverTime) {
			const rows = event.sides[this.side];
			this.matchedOverTime = sumOverTime(event, rows, threads, matches.nodes);
		}
		this.graph.paint({ palette: this.palette, frames, matches, cursor });
		this.strip.paint(this.palette, this.overTime, this.matchedOverTime);
		if (!this.tableIsCurrent && !element("side").hidden) {
			this.table.show(event, this.sides, this.palette);
			this.tableIsCurrent = true;
		}

		const { name, module, file } = frames[cursor.frame];
		element("name").textContent = name;
		element("place").textContent = [module, file].filter(Boolean).join(SEPARATOR);
		element("figures").textContent = this.describe(cursor);
		element("selected").textContent = this.describeSelection();
		element("matched").textContent = this.describeMatches();
		element("invert").setAttribute("aria-pressed", this.inverted);
	}

	makePalette() {
		this.palette = new Palette(this.profile.frames, this.event, this.dark);
		this.tableIsCurrent = false;
		const entries = this.palette.legend(this.shown).map(([label, colour]) => {
			const entry = document.createElement("span");
			entry.append(document.createElement("i"), label);
			entry.firstChild.style.background = colour;
			return entry;
		});
		element("legend").replaceChildren(...entries);
	}

	describe(box) {
		const whole = box.parent && this.root.sums;
		const parts = describeSums(this.event, box.sums, whole);
		if (this.profile.frames[box.frame].kind === "gap")
			parts.push("callers may be missing here");
		return parts.join(SEPARATOR);
	}

	describeSelection() {
		const { range } = this.strip;
		const time = ticks => formatTime(this.event.origin + ticks * this.event.tick, 9);
		const parts = describeSums(this.event, this.root.sums, null);

		if (range)
			parts.push(`from ${time(range.from)} to ${time(range.to)}`);
		return parts.join(SEPARATOR);
	}

	describeMatches() {
		if (!this.matches)
			return element("search").value ? "not a regular expression" : "";
		this.matchedShare = this.matchedShare || this.sides
			.map(side => formatShare(sumMatches(this.matches, side), side.total[0]))
			.join(" \u2192 ");
		return `${this.matchedShare} matched`;
	}
}

loadProfile(element("profile").textContent).then(profile => {
	window.page = new Page(profile);
}).catch(error => {
	element("name").textContent = `Cannot show this flame graph: ${error.message}`;
});
