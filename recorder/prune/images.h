/*
 * Where each process had code at any recent time, as the sideband tells.
 *
 * An image is what a pid stands for from one fork or exec to the next. Records come from several
 * rings, out of order, so they wait in a heap until a sample of a later time is asked about: by
 * then, all that led up to them has been read. Images outlast their processes until no sample of
 * theirs can come, so samples may be asked about in any order.
 */
#pragma once

#include "libformat/base/heap.h"
#include "libformat/record/record.h"
#include "recorder/prune/code.h"

/* Starts zeroed. */
struct process_images {
	struct prec_map newest; /* From a pid to its latest image. */
	struct prec_heap changes, ended;
	uint64_t arrivals;
	uint64_t lost_from, lost_until; /* The last loss of sideband. */
};

struct known_code {
	const struct code_set *set; /* Valid until the next call. */
	bool in_doubt;		    /* The process may have other code too. */
};

void images_deinit(struct process_images *images);

/* Take note of any parsed record. One that comes twice does no harm. */
int images_follow(struct process_images *images, const struct prec_record *record,
		  struct prec_error *err);

/* Records of these times are missing. A process is in doubt until it is described, or execs. */
int images_note_loss(struct process_images *images, uint64_t from, uint64_t until,
		     struct prec_error *err);

/* The code that @pid had at @time, with any that it has added to the same image since. */
int images_find(struct process_images *images, int32_t pid, uint64_t time, struct known_code *ret,
		struct prec_error *err);

/* Say that no record from before @watermark is to come. */
int images_advance(struct process_images *images, uint64_t watermark, struct prec_error *err);
