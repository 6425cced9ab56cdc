/*
 * Walks the interpreted frames of the thread that is being sampled, and writes them to a ring of
 * their own. Each program returns 1, since anything else would suppress the sample.
 */
#include "recorder/bpf/programs/kernel.h"
#include "recorder/bpf/programs/walk.h"

enum {
	PROLOGUE_BYTES = 256,
};

MAP(events, MAP_OF_EVENTS, uint32_t, 0);
MAP(images, MAP_HASH, struct interpreter_image, MAX_IMAGES);
MAP(walks, MAP_ARRAY, struct walk_state, 0);

#define walk_of(cpu) entry_of(&walks, cpu)
#include "recorder/bpf/programs/python.h"

INLINE const struct interpreter_image *image_of(uint64_t memory)
{
	uint64_t key =
		image_key(READ(memory, mm_struct, start_code), READ(memory, mm_struct, end_code),
			  READ(memory, mm_struct, arg_start));
	const struct interpreter_image *image = entry_of(&images, key);

	return image && image->key == key ? image : NULL;
}

/* On x86-64, or on arm64, where it is the first member of `uw`. */
INLINE uint64_t thread_pointer(uint64_t task)
{
	long at = OFFSET_IF_ANY(thread_struct, fsbase) + OFFSET_IF_ANY(thread_struct, uw);

	return peek(task + OFFSET(task_struct, thread) + at, sizeof(uint64_t));
}

/* A uprobe's program can be interrupted by another's, whose sample then has an empty walk. */
INLINE int walk(void *context, uint64_t time, uint64_t pc)
{
	uint64_t task = current_task(), cpu = current_cpu(), memory = READ(task, task_struct, mm);
	const struct interpreter_image *image = memory ? image_of(memory) : NULL;
	struct walk_state *w = image ? walk_of(cpu) : NULL;

	if (!w)
		return 1;
	__sync_fetch_and_add(&w->users, 1);
	if (*(volatile uint64_t *)&w->users == 1) {
		w->image = *image;
		w->process = mix(memory, current_ids() >> 32);
		w->self = thread_pointer(task);
		w->is_entering = pc - image->evaluator < PROLOGUE_BYTES;
		walk_python(cpu);
		w->head.time = time;
		w->epoch += output(context, &events, THIS_CPU, &w->head,
				   sizeof(w->head) + (OPAQUE(w->head.size) & 0xffff)) != 0;
	} else {
		output(context, &events, THIS_CPU, &(struct walk_head){ .time = time },
		       sizeof(struct walk_head));
	}
	__sync_fetch_and_add(&w->users, -1);
	return 1;
}

/* Kernels that have `dyn_size` stamp a sample before its program runs, and others afterwards. */
PROGRAM(at_sample)
{
	uint64_t kernels = (uintptr_t)context, data = READ(kernels, bpf_perf_event_data_kern, data);
	long pc = OFFSET_IF_ANY(pt_regs, ip) + OFFSET_IF_ANY(pt_regs, pc);

	return walk(context,
		    OFFSET_IF_ANY(perf_sample_data, dyn_size) ? READ(data, perf_sample_data, time)
							      : 0,
		    peek(READ(kernels, bpf_perf_event_data_kern, regs) + pc, sizeof(uint64_t)));
}

PROGRAM(at_hit)
{
	return walk(context, 0, 0);
}
