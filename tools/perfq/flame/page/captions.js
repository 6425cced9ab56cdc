// The words around the graph. Text from a recording reaches the document only as text nodes.
"use strict";
/* exported showHeading, showMenus, showLegend, showSelection, showMatches, showCursor */
/* exported describeBox */
/* global element, SEPARATOR, describeSums, formatShare, formatTime */

const SIDE_NAMES = ["before", "after"];

function showText(id, text) {
	element(id).textContent = text;
	element(id).hidden = !text;
}

function showHeading({ unfolded: { title, subtitle, filters, events }, folds }) {
	const option = (label, value) => new Option(label, value);

	document.title = element("title").textContent = element("title").title = title;
	element("subtitle").textContent = subtitle;
	showText("filters", filters && `Filtered by${filters}`);
	element("event").append(...events.map(({ name }, at) => option(name, at ? name : "")));
	element("modules").append(option("all", ""),
		...folds.map(({ label }) => option(label, label)));
	element("widths-label").hidden = events[0].sides.length === 1;
}

// With the event come its threads, and the reasons to distrust it.
function showMenus({ event, profile, fold, choices, choice, side }) {
	const notes = event.sides.flatMap(({ warnings, note }, at) => {
		const start = event.sides.length === 2 ? ["Before: ", "After: "][at] : "";
		return [warnings && start + warnings.trim(), note];
	});

	element("event").selectedIndex = profile.events.indexOf(event);
	element("modules").value = fold ? fold.label : "";
	element("widths").value = SIDE_NAMES[side];
	element("thread").replaceChildren(new Option("all", ""),
		...choices.map(({ label, key }) => new Option(label, key)));
	element("thread").value = choice ? choice.key : "";
	showText("note", notes.filter(Boolean).join("\n"));
}

function showLegend(palette, shown) {
	element("legend").replaceChildren(...palette.legend(shown).map(([label, colour]) => {
		const entry = document.createElement("span");
		entry.append(document.createElement("i"), label);
		entry.firstChild.style.background = colour;
		return entry;
	}));
}

// Why there is nothing to draw, if there is not.
function describeBlank({ event, sides, side, range, choice }, ending) {
	const what = event.weighs === "waits" ? "waits" : "samples";
	const where = `${choice ? " of this thread" : ""}${range ? " in this range" : ""}`;
	const none = `There are no ${what}${where}`;

	if (sides[side].total[0] > 0)
		return "";
	if (range && range.from >= range.to)
		return `There is nothing to compare in this range: ${ending}.`;
	if (sides.some(({ total }) => total[0] > 0))
		return `${none} ${SIDE_NAMES[side]}. Change Widths to see the other side.`;
	return range ? `${none}. Click the strip to clear it.` : `${none}.`;
}

function showSelection(selection, root) {
	const { event, range, isClipped } = selection;
	const time = ticks => formatTime(event.origin + ticks * event.tick, 9);
	const end = Math.min(...event.ends);
	const ending = `the run ${SIDE_NAMES[event.ends.indexOf(end)]} ends at ${time(end)}`;
	const parts = describeSums(event, root.sums, null);
	const hasRange = range && range.from < range.to;

	if (hasRange)
		parts.push(`from ${time(range.from)} to ${time(range.to)}`);
	if (hasRange && isClipped)
		parts.push(ending);
	if (hasRange && event.sides.length === 2)
		parts.push("work that only moved in time counts as a change");
	element("selected").textContent = parts.join(SEPARATOR);
	showText("blank", describeBlank(selection, ending));
}

// `found` is the search's result, or null.
function showMatches(matches, found) {
	const shares = matches && matches.weights
		.map((weight, side) => formatShare(weight, matches.selection.sides[side].total[0]));
	const isOnTour = matches && matches.stop >= 0;

	element("matched").textContent = matches ? `${shares.join(" \u2192 ")} matched` :
		(found && found.problem) || "";
	element("tour").hidden = !matches || !matches.weights[matches.selection.side];
	showText("how", isOnTour ? `${matches.stop + 1} of ${matches.stops.length}` :
		(found && found.how) || "");
}

function describeBox({ event, profile }, box, root) {
	const parts = describeSums(event, box.sums, box.parent && root.sums);

	if (profile.frames[box.frame].kind === "gap")
		parts.push("callers may be missing here");
	return parts.join(SEPARATOR);
}

function showCursor(selection, box, root) {
	const { name, label, module, file } = selection.profile.frames[box.frame];

	element("details").disabled = !box.parent;
	element("name").textContent = name;
	element("place").textContent = [label !== name && label !== module && label, module, file]
		.filter(Boolean).join(SEPARATOR);
	element("figures").textContent = describeBox(selection, box, root);
}
