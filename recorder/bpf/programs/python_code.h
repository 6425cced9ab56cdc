/*
 * Describes CPython's code objects to rec. The memory of freed code is soon used again, so code is
 * known by what it holds: each walk reads its name and its file again.
 */
#pragma once

#include "recorder/bpf/programs/walking.h"

enum {
	TYPE_IS_BYTES = 1 << 27,
	TYPE_IS_TEXT = 1 << 28,
	/* In a string's state, above the three bits of its kind. */
	TEXT_IS_COMPACT = 1 << 3,
	TEXT_IS_ASCII = 1 << 4,
	TEXT_EXTRA_BYTES = 16, /* What other strings have before their data; until 3.11, 8 more. */
	USUAL_NAME_BYTES = 96, /* With the head of the string. */
	/* The lines of so many of the innermost frames are read again too. */
	DOUBTED_FRAMES = 3,
};

enum code_verdict {
	CODE_IS_NONE,
	CODE_IS_NAMELESS,
	CODE_IS_KNOWN,
};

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

/* Append the part, which is empty if it cannot be read. False if it does not fit. */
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
	return 1;
}

INLINE uint64_t slot_of(uint64_t code)
{
	return code * 0x9e3779b97f4a7c15 >> (64 - CODE_SLOT_BITS);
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

/*
 * The type of code is known by the two sizes that follow a type's name. Its address will not do, as
 * a program that embeds Python can have a copy.
 */
INLINE bool is_type_of_code(struct walk_state *w, uint64_t type)
{
	const struct python_layout *py = &w->image.python;
	uint64_t sizes[2];

	if (w->code_type == mix(w->image.runtime, type))
		return true;
	read_user(sizes, sizeof(sizes), type + py->object_length + 2 * sizeof(uint64_t));
	if (sizes[0] != py->code_end || sizes[1] != (py->minor > 10 ? 2 : 0))
		return false;
	w->code_type = mix(w->image.runtime, type);
	return true;
}

/* See to it that rec knows the state's `code`. Returns an enum code_verdict. */
FUNCTION(describe_code)
{
	struct walk_state *w = walk_of(key);

	if (!w)
		return CODE_IS_NONE;
	const struct python_layout *py = &w->image.python;
	uint64_t stamp = mix(w->serial, w->code), start = w->head.size;
	struct code_slot *slot = &w->slots[slot_of(w->code)];

	if (slot->stamp == stamp)
		return CODE_IS_KNOWN;
	if (!fetch(w->code_bytes, py->code_end, w->code) ||
	    !is_type_of_code(w, member(w->code_bytes, py->object_type)))
		return CODE_IS_NONE;
	uint32_t first_line = member(w->code_bytes, py->code_first_line);
	uint64_t names = mix(mix(w->epoch, w->code), first_line);

	names = mix(names, member(w->code_bytes, py->code_lines));
	names = mix(names, digest_of(key, w, PART_NAME, py->code_name));
	names = mix(names, digest_of(key, w, PART_FILE, py->code_file));
	if (slot->names == names && start >= DOUBTED_FRAMES * sizeof(uint64_t)) {
		slot->stamp = stamp;
		return CODE_IS_KNOWN;
	}
	uint64_t lines = digest_of(key, w, PART_LINES, py->code_lines);

	if (slot->names != names || slot->lines != lines) {
		put(w, WORD_CODE, slot_of(w->code) << WORD_EXTRA_SHIFT | first_line);
		for (uint64_t i = 0; i < PART_COUNT; i++) {
			w->part = i;
			if (!put_part(key)) {
				w->head.size = start;
				w->lacked_room = true;
				return CODE_IS_NAMELESS;
			}
		}
	}
	*slot = (struct code_slot){ names, lines, stamp };
	return CODE_IS_KNOWN;
}
