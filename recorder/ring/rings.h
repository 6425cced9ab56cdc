/*
 * All the rings of a run, and which counters write to each.
 *
 * The counters of one CPU share a ring (or those of one thread, if they follow it to any CPU).
 * The sideband has small rings of its own, so that a storm of samples cannot push out a mapping
 * and leave later samples with a wrong name. So have tracers, and theirs have AUX rings.
 */
#pragma once

#include <poll.h>

#include "libformat/base/map.h"
#include "recorder/open/counters.h"
#include "recorder/system/aux_ring.h"

enum ring_use {
	RING_SIDEBAND,
	RING_SAMPLES,
	RING_OVERWRITTEN,
	RING_COPIES, /* What the counters' copiers write: see copies.h. */
};

/* What the ring of a tracer has more. Offsets are in its stream. */
struct traced {
	struct aux_ring aux;
	uint32_t stream;
	size_t due;	       /* Bytes that this round is still to take. */
	uint64_t full_at;      /* Where the AUX ring was last found full. */
	uint64_t truncated_at; /* Where a record last said so. */
	unsigned revivals;     /* Rounds that are still to turn its tracers on. */
};

struct shared_ring {
	struct ring ring; /* Not mapped if it had no room, and its counters write to another. */
	enum ring_use use;
	struct cpu cpu;
	size_t owner;  /* The counter that is mapped. */
	size_t polled; /* The counter that is polled; SIZE_MAX once all have hung up. */
	size_t copies; /* 1 + the index of the ring that has its samples' copies; or 0. */
	bool follows_tasks;
	uint64_t announced_lost; /* The sum of the LOST records read so far. */
	size_t due;		 /* Bytes that this round is still to take. */
	uint64_t previewed;	 /* The position up to which the pruner has seen its sideband. */
	uint64_t last_time;	 /* Of the last sideband record that was read. */
	struct traced traced;
};

static inline bool ring_has_tracer(const struct shared_ring *shared)
{
	return shared->traced.aux.ring.data;
}

/* Which rings are not to end a wait. */
struct ring_mutes {
	bool sideband, copies;
	/* A full AUX ring can signal each time that its thread gets a CPU, which rec would take. */
	bool tracers;
};

struct rings {
	struct counters *counters; /* Borrowed. */
	struct shared_ring *items;
	size_t count, capacity;
	size_t *of_counter; /* For each connected counter, the index of its ring. */
	size_t connected, of_counter_capacity;
	struct prec_map by_place; /* To 1 + the index of a ring. */
	size_t sample_bytes;	  /* The size of each ring of samples. */
	size_t copy_bytes;	  /* That of each ring of copies; 0 if there is no room for any. */
	size_t at_most;		  /* If not 0, it is known that no larger ones fit. */
	uint32_t streams;	  /* How many rings are of tracers. */
	size_t turn;		  /* Counts rounds. */
};

/*
 * Give a ring to each counter that has none yet. The first call settles the rings' size: without
 * -m it is halved until they fit in the memory that this user may lock, as is the plan's size of
 * AUX rings. If a later call finds no room, it adds no ring.
 */
int rings_connect(struct rings *rings, struct prec_error *err);
void rings_deinit(struct rings *rings);

/* The size of all the rings that have this use. */
size_t rings_bytes(const struct rings *rings, enum ring_use use);

/* Fill in one entry for each ring. */
void rings_prepare_poll(const struct rings *rings, struct ring_mutes mutes, struct pollfd *fds);

/* A ring outlives the thread that it was mapped for: on a hang-up, turn to its next counter. */
void rings_note_poll(struct rings *rings, const struct pollfd *fds);

/* False once every task that was followed has exited, and all its descendants. */
bool rings_have_tasks(const struct rings *rings);
