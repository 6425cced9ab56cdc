/*
 * Walks the interpreted frames of the thread that is being sampled, and writes them to a ring of
 * their own. Each program returns 1, since anything else would suppress the sample.
 */
#include "recorder/bpf/programs/kernel.h"
#include "recorder/bpf/programs/walk.h"

MAP(events, MAP_OF_EVENTS, uint32_t, 0);
MAP(images, MAP_HASH, struct image_entry, MAX_IMAGES);
MAP(walks, MAP_ARRAY, struct walk_state, 0);

#define walk_of(cpu) entry_of(&walks, cpu)
#include "recorder/bpf/programs/python.h"

INLINE const struct image_entry *image_of(uint64_t memory)
{
	uint64_t key =
		image_key(READ(memory, mm_struct, start_code), READ(memory, mm_struct, end_code),
			  READ(memory, mm_struct, arg_start));
	const struct image_entry *image = entry_of(&images, key);

	return image && image->key == key ? image : NULL;
}

/* On x86-64, or on arm64, where it is the first member of `uw`. */
INLINE uint64_t thread_pointer(uint64_t task)
{
	long at = OFFSET_IF_ANY(thread_struct, fsbase) + OFFSET_IF_ANY(thread_struct, uw);

	return peek(task + OFFSET(task_struct, thread) + at, sizeof(uint64_t));
}

/* Kernels that have `dyn_size` stamp a sample before its program runs, and others afterwards. */
INLINE uint64_t time_of_sample(uint64_t context)
{
	if (!OFFSET_IF_ANY(perf_sample_data, dyn_size))
		return 0;
	return READ(READ(context, bpf_perf_event_data_kern, data), perf_sample_data, time);
}

INLINE uint64_t pc_of_sample(uint64_t context)
{
	long pc = OFFSET_IF_ANY(pt_regs, ip) + OFFSET_IF_ANY(pt_regs, pc);

	return peek(READ(context, bpf_perf_event_data_kern, regs) + pc, sizeof(uint64_t));
}

/*
 * rec gives a sample the last walk before it, so one that is to have none needs an empty one. That
 * is so just after an exec, and when this interrupts the program of a uprobe.
 */
INLINE int walk(void *context, bool is_sample)
{
	uint64_t task = current_task(), cpu = current_cpu(), memory = READ(task, task_struct, mm);
	const struct image_entry *entry = memory ? image_of(memory) : NULL;
	struct walk_state *w = walk_of(cpu);

	if (!w || (!entry && w->last_task != task))
		return 1;
	uint64_t time = is_sample ? time_of_sample((uintptr_t)context) : 0;

	w->last_task = entry ? task : 0;
	__sync_fetch_and_add(&w->users, 1);
	if (entry && *(volatile uint64_t *)&w->users == 1) {
		w->image = entry->image;
		w->spare = entry->spare;
		w->self = thread_pointer(task);
		w->pc = is_sample ? pc_of_sample((uintptr_t)context) : 0;
#pragma nounroll
		for (int i = 0; i < MAX_WALKS; i++) {
			bool has_more = walk_python(cpu);

			w->head.time = time;
			bool is_lost = output(context, &events, THIS_CPU, &w->head,
					      sizeof(w->head) + (OPAQUE(w->head.size) & 0xffff));

			w->epoch += is_lost;
			if (is_lost || !has_more)
				break;
		}
	} else {
		output(context, &events, THIS_CPU, &(struct walk_head){ .time = time },
		       sizeof(struct walk_head));
	}
	__sync_fetch_and_add(&w->users, -1);
	return 1;
}

PROGRAM(at_sample)
{
	return walk(context, true);
}

PROGRAM(at_hit)
{
	return walk(context, false);
}
