// The part of the profile that a view chooses, and its sums. The methods are in the order in which
// they depend on one another: after one is called, so must the later ones be.
"use strict";
/* exported ViewSelection */
/* global Sums, sumOverTime, foldChoices, foldProfile, threadChoices */

class ViewSelection {
	constructor(profile) {
		this.unfolded = profile;
		this.folds = foldChoices(profile);
	}

	chooseModules(label) {
		this.fold = this.folds.find(fold => fold.label === label);
		this.profile = this.unfolded;
		if (this.fold)
			this.profile = foldProfile(this.unfolded, this.fold.keeps);
		this.shown = new Uint8Array(this.profile.frames.length);
		for (const frame of this.profile.tree.frame)
			this.shown[frame] = 1;
		this.sides = this.profile.events[0].sides.map(() => new Sums(this.profile.tree));
	}

	chooseEvent(name) {
		const { events } = this.profile;

		this.event = events.find(event => event.name === name) || events[0];
		this.choices = threadChoices(this.profile, this.event);
	}

	// A thread that has no samples of the event is as none. `side` gives the widths.
	chooseThreads(key, widths) {
		const { event, profile } = this;

		this.choice = this.choices.find(choice => choice.key === key);
		this.threads = new Uint8Array(profile.threads.length).fill(this.choice ? 0 : 1);
		for (const thread of this.choice ? this.choice.members : [])
			this.threads[thread] = 1;
		this.side = widths === "before" ? 0 : event.sides.length - 1;
		this.overTime = event.sides.map(rows => sumOverTime(event, rows, this.threads));
	}

	// A range ends with the shorter side, lest all that the other does later pass for a change.
	chooseRange(range) {
		const { event } = this;
		const end = Math.min(...event.ends);

		this.isClipped = Boolean(range) && range.to > end;
		this.range = range && { from: range.from, to: Math.min(range.to, end) };
		event.sides.forEach((rows, side) => this.sum(this.sides[side], rows));
	}

	sum(sums, rows) {
		const { event } = this;
		const { from, to } = this.range || { from: 0, to: event.ticks };

		sums.select(event, rows, this.threads, from * event.tick, to * event.tick);
	}
}
