// Turns what the user does with the menus, the pointer and the keys into calls of the page.
"use strict";
/* exported listenToControls, listenToPointer, listenToKeys */
/* global element, describeBox, STAGE */

function listenToControls(page) {
	const system = matchMedia("(prefers-color-scheme: dark)");
	const on = (id, type, action) => element(id).addEventListener(type, action);

	page.setDark(system.matches);
	system.addEventListener("change", () => page.setDark(system.matches));
	for (const id of ["event", "modules", "thread", "widths"])
		on(id, "change", () => page.change({ [id]: element(id).value }));
	on("search", "input", () => page.change({ search: element("search").value, pick: null },
		"typing"));
	on("theme", "click", () => page.setDark(!page.dark));
	on("help", "click", () => element("keys").showModal());
	on("invert", "click", () => page.invert());
	on("list", "click", () => page.togglePanel());
	on("reset", "click", () => page.reset());
	on("previous", "click", () => page.nextMatch(-1));
	on("next", "click", () => page.nextMatch(1));
	on("details", "click", () => page.pick(page.cursor.frame));
	on("unpick", "click", () => page.change({ pick: null }));
	on("graph", "scroll", () => {
		page.graph.followScroll();
		page.spoil(STAGE.PAINT);
	});
	new ResizeObserver(() => page.spoil(STAGE.LAYOUT)).observe(element("graph"));
}

function showTooltip(page, box, { x, y }) {
	const tooltip = element("tooltip");
	const { name, label } = page.profile.frames[box.frame];
	const figures = describeBox(page.selection, box, page.root);

	tooltip.textContent = [name, label !== name && label, figures].filter(Boolean).join("\n");
	tooltip.style.left = "0"; // Where it has the room to be measured.
	tooltip.style.top = `${Math.min(y + 18, innerHeight - tooltip.offsetHeight - 8)}px`;
	tooltip.style.left = `${Math.min(x + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
}

function listenToPointer(page) {
	const canvas = element("flames");
	const tooltip = element("tooltip");
	const cellAt = pointer => page.graph.cellAt(pointer.offsetX, pointer.offsetY);

	canvas.addEventListener("click", pointer => {
		const cell = cellAt(pointer);
		if (cell && pointer.shiftKey)
			page.pick(cell.box.frame);
		else if (cell)
			page.zoom(cell.box);
	});
	// The footer's button is then for the box that was clicked, and not the last one passed.
	canvas.addEventListener("pointerleave", () => {
		tooltip.hidden = true;
		page.cursor = page.zoomed;
		page.spoil(STAGE.PAINT);
	});
	canvas.addEventListener("pointermove", pointer => {
		const cell = cellAt(pointer);
		canvas.style.cursor = cell ? "pointer" : "";
		tooltip.hidden = !cell;
		if (!cell)
			return;
		showTooltip(page, cell.box, pointer);
		if (cell.box !== page.cursor) {
			page.cursor = cell.box;
			page.spoil(STAGE.PAINT);
		}
	});
}

function shortcut(page, key) {
	return {
		"/": () => element("search").select(),
		"?": () => element("keys").showModal(),
		"0": () => page.reset(),
		"Backspace": () => page.zoom(page.zoomed.parent || page.root),
		"c": () => navigator.clipboard.writeText(element("name").textContent),
		"f": () => page.pick(page.cursor.frame),
		"i": () => page.invert(),
		"l": () => page.togglePanel(),
		"n": () => page.nextMatch(1),
		"N": () => page.nextMatch(-1),
		"t": () => page.setDark(!page.dark),
	}[key];
}

function actionOf(page, { key, target }) {
	const onGraph = target.matches("#graph, body");

	if (key === "Escape")
		return () => page.stepBack();
	if (key === "Enter" && target === element("search"))
		return () => page.nextMatch(1);
	if (key === "Enter" && onGraph)
		return () => page.zoom(page.cursor);
	if (key.startsWith("Arrow") && onGraph)
		return () => page.moveTo(page.graph.neighbour(page.cursorCell(), key));
	return target.matches("input, select") ? null : shortcut(page, key);
}

function listenToKeys(page) {
	document.addEventListener("keydown", key => {
		const isOurs = !(key.ctrlKey || key.metaKey || key.altKey || element("keys").open);
		const action = isOurs && actionOf(page, key);

		if (action) {
			key.preventDefault();
			page.update();
			action();
		}
	});
}
