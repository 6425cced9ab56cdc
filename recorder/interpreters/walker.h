/* The BPF programs that walk interpreters' frames, and their list of the processes that have one.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "recorder/bpf/object.h"
#include "recorder/bpf/programs/walk.h"

/* The kinds of events, each of which needs a program of its own. */
enum walk_trigger {
	AT_SAMPLES,
	AT_TRACEPOINTS,
	AT_UPROBES,
	TRIGGER_COUNT,
};

/* Set the first two, and zero the rest. One thread changes it; once it is loaded, any may use it.
 */
struct frame_walker {
	unsigned triggers;	   /* A bit for each that is needed. */
	struct prec_error refusal; /* Why it cannot be loaded, unless the code is 0. */
	atomic_bool is_loaded;
	struct bpf_object object;
	int programs[TRIGGER_COUNT];
	struct prec_map images; /* The keys of those in its map. */
	size_t additions;
};

/* It tries only once. */
int walker_load(struct frame_walker *walker, struct prec_error *err);
void walker_close(struct frame_walker *walker);

/* Tell it of the interpreter that a thread has mapped, unless that has gone. */
int walker_add_image(struct frame_walker *walker, pid_t tid, struct interpreter_image image,
		     struct prec_error *err);

/* False if the thread has none. */
bool walker_find_image(const struct frame_walker *walker, pid_t tid, struct image_entry *ret);
