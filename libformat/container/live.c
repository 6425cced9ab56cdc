#include "libformat/container/live.h"

#include <stdlib.h>

/* A copy of a record. A mapping's is shared by the processes that inherit it. */
struct change {
	size_t references;
	uint64_t order;
	uint64_t start, end; /* Of a mapping. */
	uint8_t record[];
};

struct live_process {
	int32_t parent;
	struct prec_map threads; /* From tid to its last COMM, or to NULL. */
	/* Oldest first, so that replaying them resolves overlaps. */
	struct change **mappings;
	size_t mapping_count, mapping_capacity, prune_at;
};

static struct change *hold(struct change *change)
{
	if (change)
		change->references++;
	return change;
}

static void release(struct change *change)
{
	if (change && --change->references == 0)
		free(change);
}

/* Set a map's entry to @change, which may be NULL. False if memory ran out. */
static bool put_change(struct prec_map *map, uint64_t key, struct change *change)
{
	uint64_t *slot = prec_map_insert(map, key);

	if (!slot)
		return false;
	struct change *old = prec_map_pointer(slot);

	*slot = (uintptr_t)hold(change);
	release(old);
	return true;
}

static void remove_change(struct prec_map *map, uint64_t key)
{
	release(prec_map_get(map, key));
	prec_map_remove(map, key);
}

static void free_changes(struct prec_map *map)
{
	struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(map, &i));)
		release(prec_map_pointer(&slot->value));
	prec_map_free(map);
}

static void empty_process(struct live_process *process)
{
	free_changes(&process->threads);
	while (process->mapping_count)
		release(process->mappings[--process->mapping_count]);
	process->prune_at = 0;
}

static void destroy_process(struct live_process *process)
{
	if (!process)
		return;
	empty_process(process);
	free(process->mappings);
	free(process);
}

static struct live_process *find_process(const struct prec_live *live, int32_t pid)
{
	return prec_map_get(&live->processes, (uint32_t)pid);
}

/* NULL if memory ran out. */
static struct live_process *need_process(struct prec_live *live, int32_t pid)
{
	struct live_process *process = find_process(live, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	uint64_t *slot = process ? prec_map_insert(&live->processes, (uint32_t)pid) : NULL;

	if (!slot) {
		free(process);
		return NULL;
	}
	*slot = (uintptr_t)process;
	return process;
}

static void free_processes(struct prec_live *live)
{
	struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&live->processes, &i));)
		destroy_process(prec_map_pointer(&slot->value));
	prec_map_free(&live->processes);
}

static int by_age(const void *a, const void *b)
{
	const struct change *left = *(struct change *const *)a, *right = *(struct change *const *)b;

	return (left->order > right->order) - (left->order < right->order);
}

static int by_start_then_newest(const void *a, const void *b)
{
	const struct change *left = *(struct change *const *)a, *right = *(struct change *const *)b;

	return left->start == right->start ? by_age(b, a) : left->start > right->start ? 1 : -1;
}

/* Drop mappings that a newer one covers. One sweep finds nearly all, and the rest do no harm. */
static void prune(struct live_process *process)
{
	struct change **mappings = process->mappings;
	const struct change *furthest = NULL, *previous = NULL;
	size_t kept = 0;

	qsort(mappings, process->mapping_count, sizeof(*mappings), by_start_then_newest);
	for (size_t i = 0; i < process->mapping_count; i++) {
		struct change *mapping = mappings[i];

		if (furthest &&
		    ((furthest->order > mapping->order && furthest->end >= mapping->end) ||
		     (previous->order > mapping->order && previous->end >= mapping->end))) {
			release(mapping);
			continue;
		}
		if (!furthest || mapping->end >= furthest->end)
			furthest = mapping;
		previous = mappings[kept++] = mapping;
	}
	qsort(mappings, kept, sizeof(*mappings), by_age);
	process->mapping_count = kept;
	process->prune_at = 2 * kept;
}

static bool add_mapping(struct live_process *process, struct change *mapping)
{
	if (!prec_grow(process->mappings, process->mapping_capacity, process->mapping_count + 1))
		return false;
	process->mappings[process->mapping_count++] = hold(mapping);
	return true;
}

static bool apply_mmap(struct prec_live *live, const struct prec_sideband *body,
		       struct change *change)
{
	struct live_process *process = need_process(live, body->pid);

	change->start = body->address;
	if (__builtin_add_overflow(body->address, body->length, &change->end))
		change->end = UINT64_MAX;
	if (!process || !add_mapping(process, change))
		return false;
	if (process->mapping_count > process->prune_at + 64)
		prune(process);
	return true;
}

static bool apply_fork(struct prec_live *live, const struct prec_record *record)
{
	const struct prec_sideband *body = &record->sideband;
	const struct live_process *parent = find_process(live, body->ppid);
	struct live_process *process = need_process(live, body->pid);
	struct change *comm = NULL;

	if (!process)
		return false;
	if (body->pid != body->ppid && body->pid == body->tid)
		process->parent = body->ppid;
	/* One made from /proc says only that the thread exists. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return prec_map_insert(&process->threads, (uint32_t)body->tid);
	if (body->pid != body->ppid) {
		empty_process(process);
		for (size_t i = 0; parent && i < parent->mapping_count; i++)
			if (!add_mapping(process, parent->mappings[i]))
				return false;
	}
	if (parent)
		comm = prec_map_get(&parent->threads, (uint32_t)body->ptid);
	return put_change(&process->threads, (uint32_t)body->tid, comm);
}

static bool apply_comm(struct prec_live *live, const struct prec_record *record,
		       struct change *change)
{
	struct live_process *process = need_process(live, record->sideband.pid);

	if (process && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		empty_process(process);
	return process && put_change(&process->threads, (uint32_t)record->sideband.tid, change);
}

static void apply_exit(struct prec_live *live, const struct prec_sideband *body)
{
	struct live_process *process = find_process(live, body->pid);

	if (!process || body->pid == -1)
		return;
	remove_change(&process->threads, (uint32_t)body->tid);
	if (!process->threads.count) {
		destroy_process(process);
		prec_map_remove(&live->processes, (uint32_t)body->pid);
	}
}

/* False if memory ran out. */
static bool apply(struct prec_live *live, const struct prec_events *events, struct change *change)
{
	struct prec_record record;

	if (prec_record_parse(events, change->record, &record) != PREC_PARSED)
		return true;
	change->order = live->applied++;
	switch (record.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(live, &record.sideband, change);
	case PERF_RECORD_FORK:
		return apply_fork(live, &record);
	case PERF_RECORD_COMM:
		return apply_comm(live, &record, change);
	case PERF_RECORD_EXIT:
		apply_exit(live, &record.sideband);
		return true;
	case PERF_RECORD_KSYMBOL:
		if (!(record.sideband.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
			return put_change(&live->ksymbols, record.sideband.address, change);
		remove_change(&live->ksymbols, record.sideband.address);
		return true;
	case PERF_RECORD_CGROUP:
		return put_change(&live->cgroups, record.sideband.id, change);
	case PREC_RECORD_PAUSE:
	case PREC_RECORD_RESUME:
		return true;
	default: /* The end of a hole, in a copy of a damaged recording. */
		free_processes(live);
		free_changes(&live->ksymbols);
		return true;
	}
}

bool prec_changes_names(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_KSYMBOL ||
	       type == PREC_RECORD_GAP_BEGIN || type == PREC_RECORD_GAP_END;
}

/* Pauses change nothing here, but a flight recorder's dump needs those that it spans. */
static bool is_kept(uint32_t type)
{
	if (prec_changes_names(type))
		return type != PREC_RECORD_GAP_BEGIN;
	return type == PERF_RECORD_EXIT || type == PERF_RECORD_CGROUP ||
	       type == PREC_RECORD_PAUSE || type == PREC_RECORD_RESUME;
}

int prec_live_add(struct prec_live *live, const struct prec_events *events, const uint8_t *record,
		  uint64_t time, struct prec_error *err)
{
	struct prec_header header = prec_header_load(record, events->big_endian);

	if (!is_kept(header.type))
		return 0;
	struct change *change = malloc(sizeof(*change) + header.size);

	if (!change || !prec_heap_push(&live->waiting,
				       (struct prec_heap_key){ time, live->arrived++ }, change)) {
		free(change);
		return prec_fail_memory(err);
	}
	change->references = 1;
	memcpy(change->record, record, header.size);
	return 0;
}

int prec_live_advance(struct prec_live *live, const struct prec_events *events, uint64_t time,
		      struct prec_error *err)
{
	while (live->waiting.count && live->waiting.items[0].key.time <= time) {
		struct change *change = prec_heap_pop(&live->waiting);
		bool applied = apply(live, events, change);

		release(change);
		if (!applied)
			return prec_fail_memory(err);
	}
	return 0;
}

struct restating {
	const struct prec_events *events;
	uint64_t time;
	struct prec_record_sink sink;
	struct prec_buf scratch;
	struct prec_error *err;
};

static int restate(struct restating *r, uint32_t type, uint16_t misc,
		   const struct prec_sideband *body)
{
	const struct prec_sample trailer = { .pid = body->pid, .tid = body->tid, .time = r->time };

	r->scratch.size = 0;
	if (!prec_sideband_write(type, misc, body, prec_events_trailer_attr(r->events, -1),
				 &trailer, &r->scratch))
		return 0;
	return r->scratch.failed ? prec_fail_memory(r->err)
				 : r->sink.take(r->sink.context, r->scratch.data);
}

/* Restate a kept record as that of a thread, which may have inherited it. */
static int restate_change(struct restating *r, const struct change *change, int32_t pid,
			  int32_t tid)
{
	struct prec_record record;

	if (!change || prec_record_parse(r->events, change->record, &record) != PREC_PARSED)
		return 0;
	record.sideband.pid = pid;
	record.sideband.tid = tid;
	if (record.type == PERF_RECORD_COMM)
		record.misc &= ~PERF_RECORD_MISC_COMM_EXEC;
	return restate(r, record.type, record.misc, &record.sideband);
}

static int restate_thread(struct restating *r, const struct live_process *process, int32_t pid,
			  int32_t tid)
{
	int32_t creator = tid == pid ? process->parent : pid;
	const struct prec_sideband fork = {
		.pid = pid, .tid = tid, .ppid = creator, .ptid = creator, .time = r->time
	};

	if (restate(r, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, &fork))
		return -1;
	return restate_change(r, prec_map_get(&process->threads, (uint32_t)tid), pid, tid);
}

static int restate_process(struct restating *r, struct live_process *process, int32_t pid)
{
	const struct prec_map_slot *thread;

	if (pid != -1 && restate_thread(r, process, pid, pid))
		return -1;
	for (size_t i = 0; (thread = prec_map_next(&process->threads, &i));)
		if ((int32_t)thread->key != pid &&
		    restate_thread(r, process, pid, (int32_t)thread->key))
			return -1;
	if (process->mapping_count)
		prune(process);
	for (size_t i = 0; i < process->mapping_count; i++)
		if (restate_change(r, process->mappings[i], pid, pid == -1 ? 0 : pid))
			return -1;
	return 0;
}

int prec_live_restate(struct prec_live *live, const struct prec_events *events, uint64_t time,
		      struct prec_record_sink sink, struct prec_error *err)
{
	struct restating r = { events, time, sink, { .big_endian = events->big_endian }, err };
	struct prec_map_slot *slot;
	int result = 0;

	for (size_t i = 0; !result && (slot = prec_map_next(&live->processes, &i));)
		result = restate_process(&r, prec_map_pointer(&slot->value), (int32_t)slot->key);
	for (size_t i = 0; !result && (slot = prec_map_next(&live->ksymbols, &i));)
		result = restate_change(&r, prec_map_pointer(&slot->value), -1, 0);
	for (size_t i = 0; !result && (slot = prec_map_next(&live->cgroups, &i));)
		result = restate_change(&r, prec_map_pointer(&slot->value), -1, 0);
	prec_buf_free(&r.scratch);
	return result;
}

int prec_live_replay(struct prec_live *live, struct prec_record_sink sink)
{
	prec_heap_sort(&live->waiting);
	for (size_t i = 0; i < live->waiting.count; i++) {
		const struct change *change = live->waiting.items[i].value;

		if (sink.take(sink.context, change->record))
			return -1;
	}
	return 0;
}

void prec_live_free(struct prec_live *live)
{
	for (size_t i = 0; i < live->waiting.count; i++)
		release(live->waiting.items[i].value);
	free(live->waiting.items);
	free_processes(live);
	free_changes(&live->ksymbols);
	free_changes(&live->cgroups);
	*live = (struct prec_live){ 0 };
}
