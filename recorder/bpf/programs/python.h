/*
 * Walks CPython's frames. One native call of the evaluator runs a *run* of them, which ends:
 *
 * - in 3.10, at each frame, but for those that only pass an exception down to a generator;
 * - in 3.11 and 3.12, before the frame that the previous call's link points to;
 * - from 3.13, at a marker: a frame that lies on the native stack.
 *
 * For a few instructions as a call begins or ends, its link can hold anything. So a walk whose
 * first run makes no sense starts again without that. Any other that makes no sense gives nothing.
 */
#pragma once

#include "recorder/bpf/programs/python_code.h"

enum {
	FIRST_NATIVE_OWNER = 3, /* That of a marker, which 3.12 has too. */
	REFERENCE_TAGS = 3,
	PTHREAD_BYTES = 4096,
	MAX_CODE_BYTES = 1 << 30,
	PROLOGUE_BYTES = 256,
};

/* From 3.11 on, a frame's callers mostly lie just below it. */
INLINE bool fetch_frame(struct walk_state *w)
{
	const struct python_layout *py = &w->image.python;
	uint64_t size = py->frame_owner ? py->frame_owner + 1 : py->frame_position + 4;
	uint64_t below = py->minor > 10 ? w->frame % LEAST_PAGE_BYTES : 0;

	w->at = w->frame - w->window_start;
	if (w->at < w->window_size && w->at + size <= w->window_size)
		return true;
	w->at = below < WINDOW_BYTES - STRUCT_BYTES ? below : WINDOW_BYTES - STRUCT_BYTES;
	w->window_start = w->frame - w->at;
	w->window_size = w->at + size;
	if (!read_user(w->window, OPAQUE(w->window_size) & (WINDOW_BYTES - 1), w->window_start))
		return true;
	w->window_size = 0;
	return false;
}

INLINE uint64_t of_frame(const struct walk_state *w, uint64_t offset)
{
	return member(w->window + (OPAQUE(w->at) & (WINDOW_BYTES - 8)), offset);
}

/* In instructions. Without the GIL, a thread may run a copy of the code. */
INLINE uint32_t position_of_frame(const struct walk_state *w)
{
	const struct python_layout *py = &w->image.python;
	uint64_t at = of_frame(w, py->frame_position), code = w->code;
	uint32_t copy = py->frame_copy ? of_frame(w, py->frame_copy) : 0;

	if (py->minor == 10)
		return (int32_t)at < 0 ? 0 : at;
	at -= copy ? word_at(word_at(code + py->code_copies) + sizeof(uint64_t) * (1 + copy))
		   : code + py->code_end;
	if (at == (uint64_t)-2)
		return 0;
	return at < MAX_CODE_BYTES ? at / 2 : NO_POSITION;
}

INLINE void take_link(struct walk_state *w, uint64_t link)
{
	const struct python_layout *py = &w->image.python;

	w->link = link;
	w->link_before = link ? word_at(link + py->link_previous) : 0;
	w->frame_before =
		w->link_before && py->minor > 10 ? word_at(w->link_before + py->link_frame) : 0;
}

INLINE void begin_frames(struct walk_state *w, uint64_t thread)
{
	const struct python_layout *py = &w->image.python;

	take_link(w, py->thread_link ? word_at(thread + py->thread_link) : 0);
	w->frame = word_at(py->thread_frame ? thread + py->thread_frame : w->link + py->link_frame);
	w->own_thread = thread;
	w->may_restart = w->link_before;
	w->is_innermost = true;
	w->is_open = false;
}

/* Start again without the innermost frame if it @lacks_link, or else that link; or give up. */
INLINE void retreat(struct walk_state *w, bool lacks_link)
{
	put(w, WORD_RESTART, 0);
	if (!w->may_restart) {
		w->frame = w->interpreter = w->is_open = 0;
		return;
	}
	begin_frames(w, w->own_thread);
	if (lacks_link)
		w->frame = word_at(w->frame + w->image.python.frame_previous);
	else if (w->image.python.minor > 10)
		w->frame = w->frame_before;
	if (!lacks_link)
		take_link(w, w->link_before);
	w->may_restart = w->is_innermost = false;
}

/* Interpreters are listed newest first, which need not be the order in which they were entered. */
INLINE void end_run(struct walk_state *w, uint64_t anchor)
{
	bool is_out_of_order = anchor < w->least_anchor;

	put(w, WORD_ANCHOR, anchor);
	take_link(w, w->link_before);
	w->last_anchor = anchor;
	w->is_open = false;
	/* In 3.10, only the count of all links shows a fault in the first. */
	w->may_restart &= w->image.python.minor == 10 && !is_out_of_order;
	if (is_out_of_order)
		retreat(w, false);
}

/* A generator that is running has no depth. */
INLINE bool only_passes_on(const struct walk_state *w)
{
	const struct python_layout *py = &w->image.python;

	return of_frame(w, py->frame_generator) && (int32_t)of_frame(w, py->frame_depth) >= 0;
}

FUNCTION(take_frame)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	const struct python_layout *py = &w->image.python;
	uint64_t frame = w->frame;
	bool is_sound = fetch_frame(w), is_innermost = w->is_innermost;
	uint8_t owner = of_frame(w, py->frame_owner);
	bool is_marker = py->minor >= 12 && owner >= FIRST_NATIVE_OWNER;

	w->frame = of_frame(w, py->frame_previous);
	w->code = of_frame(w, py->frame_code) & ~(uint64_t)REFERENCE_TAGS;
	w->is_innermost = false;
	w->is_open = true;
	if (is_sound && !is_marker) {
		long verdict = describe_code(key);

		is_sound = verdict != CODE_IS_NONE;
		if (verdict == CODE_IS_KNOWN)
			put(w, WORD_FRAME,
			    slot_of(w->code) << WORD_EXTRA_SHIFT | position_of_frame(w));
		else
			put(w, WORD_UNKNOWN, 0);
	}
	bool ends_run = !py->thread_link  ? is_marker
			: py->minor == 10 ? is_innermost || !only_passes_on(w)
					  : w->frame == w->frame_before;

	/* In 3.11, `owner` says whether a call of the evaluator began with the frame. */
	is_sound &= py->minor == 11 ? owner || !ends_run : py->minor != 12 || is_marker == ends_run;
	/* The outermost link is no call's. */
	bool lacks_link = ends_run && py->thread_link && !w->link_before;

	if (!is_sound || (lacks_link && w->may_restart))
		retreat(w, is_sound);
	else if (ends_run && !lacks_link)
		end_run(w, py->thread_link ? w->link : frame);
	return 1;
}

INLINE uint64_t *hint_of_thread(struct walk_state *w)
{
	return &w->hints[OPAQUE(mix(0, w->self)) & (THREAD_HINTS - 1)];
}

/* Begin with the thread state that is in hand if it is this thread's; and take the next. */
FUNCTION(try_thread)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	const struct python_layout *py = &w->image.python;
	uint64_t thread = w->is_hinted ? *hint_of_thread(w) : w->thread;
	bool may_be_own = fetch(w->bytes, py->thread_id + sizeof(uint64_t), thread);
	uint64_t previous = member(w->bytes, py->thread_previous);

	/* A hint can be to one that has been freed, and so is no longer in the list. */
	if (w->is_hinted)
		may_be_own &= thread == w->thread || word_at(previous + py->thread_next) == thread;
	else
		w->thread = member(w->bytes, py->thread_next);
	w->is_hinted = false;
	if (!may_be_own || w->self - member(w->bytes, py->thread_id) >= PTHREAD_BYTES)
		return 1;
	begin_frames(w, thread);
	/* A thread that is being started has its maker's id, but runs nothing. */
	if (!w->frame && !w->link_before)
		return 1;
	w->thread = 0;
	if (w->is_last_interpreter)
		*hint_of_thread(w) = thread;
	return 1;
}

/* Whether the frames have ended too soon. In 3.10, a greenlet has a link too many as well. */
INLINE bool is_unfinished(const struct walk_state *w)
{
	if (w->image.python.minor > 10)
		return w->is_open || w->may_restart;
	return w->may_restart && w->link_before && w->pc - w->image.evaluator < PROLOGUE_BYTES;
}

/* Whether there is more to do. A thread has a state in each interpreter that it has entered. */
FUNCTION(take_step)
{
	struct walk_state *w = walk_of(key);

	if (!w || w->head.size > MAX_WALK_BYTES)
		return 0;
	const struct python_layout *py = &w->image.python;

	if (w->frame)
		return take_frame(key);
	if (is_unfinished(w)) {
		retreat(w, false);
		return 1;
	}
	w->may_restart = false;
	if (w->thread)
		return try_thread(key);
	if (!w->interpreter)
		return 0;
	w->least_anchor = w->last_anchor;
	w->thread = word_at(w->interpreter + py->interpreter_threads);
	w->interpreter = word_at(w->interpreter + py->interpreter_next);
	w->is_hinted = w->is_last_interpreter = !w->interpreter;
	return 1;
}

FUNCTION(take_steps)
{
	for (int i = 0; i < WALK_STEPS; i++)
		if (!take_step(key))
			return 0;
	return 1;
}

INLINE uint64_t first_interpreter(const struct walk_state *w)
{
	return word_at(w->image.runtime + w->image.python.runtime_interpreters);
}

/*
 * Set `image`, `spare`, `self` and `pc` first. It fills in `words`, and `head` but for the time.
 * Returns whether code went undescribed for lack of room, so that another walk would tell more.
 */
FUNCTION(walk_python)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	w->interpreter = first_interpreter(w);
	if (!w->interpreter && w->spare.runtime) {
		w->image = w->spare;
		w->interpreter = first_interpreter(w);
	}
	w->head = (struct walk_head){ .evaluator = w->image.evaluator,
				      .evaluator_end = w->image.evaluator_end,
				      .minor = w->image.python.minor };
	w->serial++;
	w->thread = w->frame = w->window_size = w->last_anchor = 0;
	w->may_restart = w->is_open = w->lacked_room = false;
	for (int i = 0; i < PART_COUNT; i++)
		w->parts[i] = (struct walk_part){ 0 };
	for (int i = 0; i < WALK_STEPS && take_steps(key); i++)
		;
	if (w->frame)
		put(w, WORD_CUT, 0);
	return w->lacked_room;
}
