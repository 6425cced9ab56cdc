/*
 * Walks CPython's frames. It is compiled twice: as BPF, for the thread that is being sampled, and
 * into rec, for a thread that is blocked. The includer defines:
 *
 * - FUNCTION(name), the head of a function that takes a `key` and returns a long. The kernel checks
 *   such a function once, however often it is called, but lets it take no pointer;
 * - walk_of(key), the struct walk_state; read_user(); and OPAQUE().
 */
#pragma once

#include "recorder/bpf/programs/walk.h"

enum {
	/* From 3.12 on, a frame with such an owner is a marker on the native stack. */
	FIRST_NATIVE_OWNER = 3,
	REFERENCE_TAGS = 3,
	TYPE_IS_BYTES = 1 << 27,
	TYPE_IS_TEXT = 1 << 28,
	/* In a string's state, above the three bits of its kind. */
	TEXT_IS_COMPACT = 1 << 3,
	TEXT_IS_ASCII = 1 << 4,
	TEXT_EXTRA_BYTES = 16, /* What other strings have before their data; until 3.11, 8 more. */
	PTHREAD_BYTES = 4096,
	MAX_CODE_BYTES = 1 << 30,
	LEAST_PAGE_BYTES = 4096,
	USUAL_NAME_BYTES = 96, /* With the head of the string. */
	/* The code of so many of the innermost frames is never taken on trust. */
	DOUBTED_FRAMES = 3,
};

INLINE uint64_t word_at(uint64_t address)
{
	uint64_t value = 0;

	read_user(&value, sizeof(value), address);
	return value;
}

/* Read the first @size bytes of a struct, for member(). */
INLINE bool fetch(uint8_t *to, uint64_t size, uint64_t address)
{
	return !read_user(to, OPAQUE(size) & (STRUCT_BYTES - 1), address);
}

/* The same for an object that may be smaller, and the last in its mapping. */
INLINE void fetch_within_memory(uint8_t *to, uint64_t size, uint64_t address)
{
	if (!fetch(to, size, address))
		fetch(to, -address % LEAST_PAGE_BYTES, address);
}

INLINE uint64_t member(const uint8_t *bytes, uint64_t offset)
{
	return *(const uint64_t *)(bytes + (OPAQUE(offset) & (STRUCT_BYTES - 8))) >> offset % 8 * 8;
}

INLINE uint8_t *end_of_words(struct walk_state *w)
{
	return w->words + (OPAQUE(w->head.size) & 0xfff8);
}

INLINE void put(struct walk_state *w, enum walk_word kind, uint64_t value)
{
	*(uint64_t *)end_of_words(w) = (uint64_t)kind << WORD_KIND_SHIFT | value;
	w->head.size += sizeof(uint64_t);
}

INLINE struct walk_part *part_in_hand(struct walk_state *w)
{
	return &w->parts[OPAQUE(w->part) & PART_COUNT];
}

/* Find the data of a part's object, and digest the first 200 bytes or so. */
FUNCTION(digest_part)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	const struct python_layout *py = &w->image.python;
	struct walk_part *part = part_in_hand(w);
	bool is_text = w->part != PART_LINES;
	uint64_t first = w->part == PART_NAME ? USUAL_NAME_BYTES : STRUCT_BYTES - 8;

	fetch_within_memory(w->bytes, first, part->object);
	uint64_t state = member(w->bytes, py->text_state) >> py->text_kind_shift;
	uint64_t at = is_text ? py->text_ascii_data : py->bytes_data;

	if (is_text && !(state & TEXT_IS_ASCII))
		at += TEXT_EXTRA_BYTES + (py->minor < 12 ? 8 : 0);
	part->width = !is_text ? 1 : state & TEXT_IS_COMPACT ? state & 7 : 0;
	part->size = member(w->bytes, py->object_length) * part->width;
	part->data = part->object + at;
	uint64_t end = part->size < STRUCT_BYTES - 8 - at ? at + part->size : STRUCT_BYTES - 8;
	uint64_t digest = mix(member(w->bytes, py->object_type), part->size);

	if (end > first)
		fetch(w->bytes, end, part->object);
	/* What follows the data is another object's. */
	for (int i = 0; i < STRUCT_BYTES / 8 && at < end; i++, at += 8)
		digest = mix(digest, member(w->bytes, at)
					     << (end - at < 8 ? 8 * (at + 8 - end) : 0));
	part->digest = digest;
	return 1;
}

/* Append the part, which is empty if it cannot be read. False if it is not of its type. */
FUNCTION(put_part)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	const struct python_layout *py = &w->image.python;
	const struct walk_part *part = part_in_hand(w);
	bool is_text = w->part != PART_LINES;
	uint64_t flags = word_at(word_at(part->object + py->object_type) + py->type_flags);
	uint64_t size = part->size <= MAX_PART_BYTES ? part->size : is_text ? 0 : MAX_PART_BYTES;

	if (!(flags & (is_text ? TYPE_IS_TEXT : TYPE_IS_BYTES)))
		size = 0;
	if (w->head.size + size > MAX_DESCRIBED_BYTES)
		return 0;
	if (read_user(end_of_words(w) + sizeof(uint64_t), OPAQUE(size) & MAX_PART_BYTES,
		      part->data))
		size = 0;
	put(w, WORD_PART, part->width << WORD_EXTRA_SHIFT | size);
	w->head.size += (size + 7) / 8 * 8;
	return size || w->part != PART_NAME;
}

INLINE uint64_t slot_of(uint64_t code)
{
	return code * 0x9e3779b97f4a7c15 >> (64 - CODE_SLOT_BITS);
}

INLINE uint64_t of_frame(const struct walk_state *w, uint64_t offset)
{
	return member(w->window + (OPAQUE(w->at) & (WINDOW_BYTES - 8)), offset);
}

INLINE uint64_t code_of_frame(const struct walk_state *w)
{
	return of_frame(w, w->image.python.frame_code) & ~(uint64_t)REFERENCE_TAGS;
}

/* A caller is often in the same file. */
INLINE uint64_t digest_of(uint64_t key, struct walk_state *w, enum code_part part, uint64_t offset)
{
	uint64_t object = member(w->code_bytes, offset);

	if (w->parts[part].object != object) {
		w->parts[part].object = object;
		w->part = part;
		digest_part(key);
	}
	return mix(object, w->parts[part].digest);
}

INLINE uint64_t digest_of_names(uint64_t key, struct walk_state *w)
{
	uint64_t name = digest_of(key, w, PART_NAME, w->image.python.code_name);

	return mix(name, digest_of(key, w, PART_FILE, w->image.python.code_file));
}

/*
 * See to it that rec knows the code of the frame in hand. False if it cannot. The memory of freed
 * code is soon used again, so code is known by what it holds. To spare reads, an outer frame's code
 * is taken to be as it was if its version is: the number that it has from 3.12 on, or else its name
 * and its file, and where its lines lie.
 */
FUNCTION(describe_code)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	const struct python_layout *py = &w->image.python;
	uint64_t code = code_of_frame(w), stamp = mix(w->serial, code), start = w->head.size;
	struct code_slot *slot = &w->slots[slot_of(code)];

	if (slot->stamp == stamp)
		return 1;
	if (!fetch(w->code_bytes, py->code_end, code))
		return 0;
	uint32_t first_line = member(w->code_bytes, py->code_first_line);
	uint32_t number = py->code_version ? member(w->code_bytes, py->code_version) : 0;
	uint64_t digest = mix(mix(w->epoch, code), first_line);
	uint64_t version = mix(mix(digest, w->process), member(w->code_bytes, py->code_lines));

	/* Each interpreter counts for itself. */
	version = mix(version, number && w->is_last_interpreter ? number : digest_of_names(key, w));
	if (slot->version == version && start >= DOUBTED_FRAMES * sizeof(uint64_t)) {
		slot->stamp = stamp;
		return 1;
	}
	digest = mix(mix(digest, digest_of_names(key, w)),
		     digest_of(key, w, PART_LINES, py->code_lines));
	if (slot->digest != digest) {
		put(w, WORD_CODE, slot_of(code) << WORD_EXTRA_SHIFT | first_line);
		for (uint64_t i = 0; i < PART_COUNT; i++) {
			w->part = i;
			if (!put_part(key)) {
				w->head.size = start;
				return 0;
			}
		}
	}
	*slot = (struct code_slot){ digest, stamp, version };
	return 1;
}

/* In instructions. Without the GIL, a thread may run a copy of the code. */
INLINE uint32_t position_of_frame(const struct walk_state *w)
{
	const struct python_layout *py = &w->image.python;
	uint64_t at = of_frame(w, py->frame_position), code = code_of_frame(w);
	uint32_t copy = py->frame_copy ? of_frame(w, py->frame_copy) : 0;

	if (py->minor == 10)
		return (int32_t)at < 0 ? 0 : at;
	at -= copy ? word_at(word_at(code + py->code_copies) + sizeof(uint64_t) * (1 + copy))
		   : code + py->code_end;
	if (at == (uint64_t)-2)
		return 0;
	return at < MAX_CODE_BYTES ? at / 2 : NO_POSITION;
}

INLINE uint64_t link_before(const struct walk_state *w, uint64_t link)
{
	return word_at(link + w->image.python.link_previous);
}

INLINE uint64_t frame_of_link(const struct walk_state *w, uint64_t link)
{
	return word_at(link + w->image.python.link_frame);
}

INLINE void begin_frames(struct walk_state *w, uint64_t thread)
{
	const struct python_layout *py = &w->image.python;

	w->link = py->thread_link ? word_at(thread + py->thread_link) : 0;
	w->frame =
		py->thread_frame ? word_at(thread + py->thread_frame) : frame_of_link(w, w->link);
	w->may_restart = py->thread_link;
	w->own_thread = thread;
}

/*
 * For a few instructions as the evaluator begins and ends, links and frames do not agree. Leave out
 * the innermost frame, if there was no link for it; or else the innermost link.
 */
INLINE void restart(struct walk_state *w, bool lacks_link)
{
	const struct python_layout *py = &w->image.python;

	begin_frames(w, w->own_thread);
	if (lacks_link)
		w->frame = word_at(w->frame + py->frame_previous);
	else
		w->link = link_before(w, w->link);
	if (py->minor > 10)
		w->frame = frame_of_link(w, w->link);
	w->may_restart = false;
	put(w, WORD_RESTART, 0);
}

/* One native call of the evaluator has run the frames since the last anchor. */
INLINE void leave_link(struct walk_state *w)
{
	uint64_t before = link_before(w, w->link);
	bool is_old = w->image.python.minor == 10;

	/* The outermost link is not on the stack. */
	if (w->may_restart && (is_old ? !before : w->frame != frame_of_link(w, before))) {
		restart(w, is_old);
		return;
	}
	w->may_restart &= is_old;
	if (before)
		put(w, WORD_ANCHOR, w->link);
	w->link = before;
}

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

FUNCTION(take_frame)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	const struct python_layout *py = &w->image.python;
	uint64_t frame = w->frame;
	bool is_read = fetch_frame(w);
	uint8_t owner = of_frame(w, py->frame_owner);
	bool is_marker = py->minor >= 12 && owner >= FIRST_NATIVE_OWNER;

	w->frame = of_frame(w, py->frame_previous);
	if (!is_read) {
		put(w, WORD_CUT, 0);
		return 1;
	}
	if (!is_marker && describe_code(key))
		put(w, WORD_FRAME,
		    slot_of(code_of_frame(w)) << WORD_EXTRA_SHIFT | position_of_frame(w));
	else if (!is_marker)
		put(w, WORD_UNKNOWN, 0);
	if (!py->thread_link && is_marker)
		put(w, WORD_ANCHOR, frame);
	else if (is_marker || py->minor == 10 || (py->minor == 11 && owner))
		leave_link(w);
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
	if (!w->frame && !link_before(w, w->link))
		return 1;
	w->thread = 0;
	if (w->is_last_interpreter)
		*hint_of_thread(w) = thread;
	return 1;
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
	/* In 3.10, greenlets have one more link than frames too. */
	if (w->may_restart && link_before(w, w->link) && (py->minor > 10 || w->is_entering)) {
		restart(w, false);
		return 1;
	}
	w->may_restart = false;
	if (w->thread)
		return try_thread(key);
	if (!w->interpreter)
		return 0;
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

/* Set `image`, `process`, `self` and `is_entering` first. It fills in `head`, but for the time, and
 * `words`.
 */
FUNCTION(walk_python)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return 0;
	w->head = (struct walk_head){ .evaluator = w->image.evaluator,
				      .evaluator_end = w->image.evaluator_end,
				      .minor = w->image.python.minor };
	w->serial++;
	w->interpreter = word_at(w->image.runtime + w->image.python.runtime_interpreters);
	w->thread = w->frame = w->window_size = 0;
	for (int i = 0; i < PART_COUNT; i++)
		w->parts[i] = (struct walk_part){ 0 };
	w->may_restart = false;
	for (int i = 0; i < WALK_STEPS && take_steps(key); i++)
		;
	if (w->frame)
		put(w, WORD_CUT, 0);
	return 1;
}
