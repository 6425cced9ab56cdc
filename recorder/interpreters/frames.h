/*
 * Turns a walk into the entries of a chain. Each line of each function gets a number, whose meaning
 * goes to the store, so a reader needs to know nothing of any interpreter.
 */
#pragma once

#include "recorder/bpf/programs/walk.h"
#include "recorder/output/store.h"

/* Set the first, and zero the rest. */
struct frame_numbers {
	struct store_queue *queue;
	struct prec_intern codes; /* Each is a struct described_code. */
	size_t bytes;		  /* Of those. */
	struct prec_map slots;	  /* By walker and slot: 1 + the index of a code; or 0. */
	struct prec_map places;	  /* By that and a position: a frame's number. */
	struct prec_map rows;	  /* By the hash of a frame: its number. */
	struct prec_buf scratch;
};

/*
 * Append the entries to @out, or nothing if there are no frames. @walker tells whose slots they
 * use, and all of one walker's walks must come here, in order.
 */
int frames_number(struct frame_numbers *numbers, uint32_t walker, const struct walk_head *head,
		  const uint8_t *words, struct prec_buf *out, struct prec_error *err);
void frames_deinit(struct frame_numbers *numbers);
