/*
 * The walk over a thread's interpreted frames, as the walkers and rec both know it. A walker says
 * what it finds in words, each of which has an enum walk_word in its top byte.
 */
#pragma once

#include "recorder/bpf/programs/shared.h"

#define WORD_KIND_SHIFT 56
#define WORD_EXTRA_SHIFT 32

/* Most have an "extra" number from bit 32 on, and a "low" one below it. */
enum walk_word {
	WORD_FRAME,   /* Extra: the slot of its code. Low: its position there, or NO_POSITION. */
	WORD_UNKNOWN, /* A frame for whose description there was no room. */
	WORD_ANCHOR,  /* An address in the native frame that runs the frames before it. */
	WORD_RESTART, /* The frames so far made no sense. */
	WORD_CUT,     /* There are more frames. */
	/* A slot has new code. Extra: the slot. Low: its first line. Its three parts follow. */
	WORD_CODE,
	/* Extra: the width of a character. Low: the size of the bytes that follow, less padding. */
	WORD_PART,
};

#define NO_POSITION UINT32_MAX

enum code_part {
	PART_NAME,
	PART_FILE,
	PART_LINES,
	PART_COUNT,
};

enum {
	/* Code is described once, and then known by its slot until other code takes that. */
	CODE_SLOT_BITS = 12,
	THREAD_HINTS = 1024,
	MAX_IMAGES = 8192,
	/* A record of the kernel's must hold them. Descriptions leave room for frames. */
	MAX_WALK_BYTES = 60 << 10,
	MAX_DESCRIBED_BYTES = 44 << 10,
	MAX_PART_BYTES = (32 << 10) - 1,
	MAX_WALKS = 8,	 /* For one sample, while its descriptions do not fit. */
	WALK_STEPS = 64, /* A walk takes at most the square of this. */
	STRUCT_BYTES = 256,
	WINDOW_BYTES = 1024,
};

/* Where a build of CPython keeps things. */
struct python_layout {
	uint16_t minor;
#define OFFSET_OF(member, ...) uint16_t member;
#include "recorder/bpf/programs/python.def"
#undef OFFSET_OF
	uint16_t text_kind_shift;
};

struct interpreter_image {
	uint64_t runtime;
	uint64_t evaluator, evaluator_end; /* The function that runs interpreted frames; or 0. */
	struct python_layout python;
};

/* An entry of the map `images`: a program that has an interpreter, wherever it has forked to. */
struct image_entry {
	uint64_t key;
	struct interpreter_image image;
	/* One that was mapped later, as by an extension that links libpython. Only one is in use.
	 */
	struct interpreter_image spare;
};

/* From mm_struct's start_code, end_code and arg_start, which an exec changes and a fork keeps. */
INLINE uint64_t image_key(uint64_t code, uint64_t code_end, uint64_t arguments)
{
	return mix(mix(mix(0, code), code_end), arguments);
}

/* The raw data of a record in a ring of walks. Its words follow. */
struct walk_head {
	uint64_t time; /* Of its sample, if the kernel had stamped that already; or 0. */
	uint64_t evaluator, evaluator_end;
	uint32_t size; /* Of the words. */
	uint32_t minor;
};

/* Each CPU has one. */
struct walk_state {
	uint64_t users;
	uint64_t serial;    /* Of the walk. */
	uint64_t epoch;	    /* It changes when descriptions were lost. */
	uint64_t last_task; /* Whose the last walk was; or 0. */
	struct interpreter_image image, spare;
	uint64_t self; /* An address in or just above the thread's struct pthread. */
	uint64_t pc;   /* Of the sample; or 0. */

	uint64_t interpreter, thread, frame; /* The next of each. */
	uint64_t own_thread;		     /* The state whose frames are being walked. */
	uint64_t link, link_before, frame_before, last_anchor, least_anchor;
	uint64_t code, code_type;
	bool is_last_interpreter, is_hinted, may_restart, is_innermost, lacked_room;
	bool is_open; /* There have been frames since the last anchor. */

	/* A read costs more than all else, so one takes several frames. That in hand is at `at`. */
	uint64_t window_start, window_size, at;
	uint8_t window[WINDOW_BYTES + STRUCT_BYTES];
	uint8_t code_bytes[STRUCT_BYTES], bytes[STRUCT_BYTES];
	/* Of the code whose parts were last read. */
	struct walk_part {
		uint64_t object, data, size, width, digest;
	} parts[PART_COUNT + 1];
	uint64_t part;

	uint64_t hints[THREAD_HINTS]; /* Where threads' states were last found. */
	struct code_slot {
		uint64_t names, lines; /* Digests of what rec was told. */
		uint64_t stamp;	       /* Of the last walk that met it. */
	} slots[1 << CODE_SLOT_BITS];

	struct walk_head head;
	uint8_t words[(1 << 16) + MAX_PART_BYTES + 1]; /* Any masked offset and size must fit. */
};
