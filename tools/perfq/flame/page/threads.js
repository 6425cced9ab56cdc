// The Thread menu: names that threads share, then single threads.
//
// Ids differ from run to run, so a diff offers only what both sides have, which is mostly names.
"use strict";
/* exported threadChoices */
/* global formatShare */

const MOST_THREAD_CHOICES = 200;

function sumThreads(threadCount, { size, thread, weight }) {
	const weights = new Float64Array(threadCount);
	for (let row = 0; row < size; row++)
		weights[thread[row]] += weight[row];
	return weights;
}

// Each is {key, members, weight}, for the threads to which `keyOf` gives that key.
function groupThreads(threads, sides, keyOf) {
	const groups = new Map();

	threads.forEach((thread, at) => {
		const key = keyOf(thread);
		if (!sides.some(weights => weights[at]))
			return;
		if (!groups.has(key))
			groups.set(key, { key, members: [], weight: 0 });
		groups.get(key).members.push(at);
		groups.get(key).weight += sides.reduce((sum, weights) => sum + weights[at], 0);
	});
	return [...groups.values()]
		.filter(({ members }) => sides.every(weights => members.some(at => weights[at])))
		.sort((a, b) => b.weight - a.weight);
}

// Each choice is {key, label, members}.
function threadChoices({ threads }, event) {
	const sides = event.sides.map(rows => sumThreads(threads.length, rows));
	const total = sides.reduce((sum, weights) => weights.reduce((a, b) => a + b, sum), 0);
	const choose = (groups, describe) => groups.slice(0, MOST_THREAD_CHOICES).map(group => {
		const text = describe(threads[group.members[0]], group.members.length);
		return { ...group, label: `${text} (${formatShare(group.weight, total)})` };
	});
	const shared = groupThreads(threads, sides, ({ name }) => `*.${name}`)
		.filter(({ members }) => members.length > 1);
	const single = groupThreads(threads, sides, ({ name, tid }) => `${tid}.${name}`);

	return [
		...choose(shared, ({ name }, count) =>
			(sides.length === 1 ? `${name}, ${count} threads` : name)),
		...choose(single, ({ name, tid }) => `${name} ${tid}`),
	];
}
