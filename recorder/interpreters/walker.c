#include "recorder/interpreters/walker.h"

#include <unistd.h>

#include "recorder/bpf/programs/walker.bpf.inc"
#include "recorder/system/proc.h"

enum {
	/* A program is mapped a moment before the kernel has noted where its code lies. */
	EXEC_TRIES = 200,
	EXEC_PAUSE_US = 50,
};

static int load_programs(struct frame_walker *walker, struct prec_error *err)
{
	static const enum bpf_prog_type types[TRIGGER_COUNT] = { BPF_PROG_TYPE_PERF_EVENT,
								 BPF_PROG_TYPE_TRACEPOINT,
								 BPF_PROG_TYPE_KPROBE };

	if (bpf_object_open(&walker->object, BPF_IMAGE(walker_bpf), err))
		return -1;
	for (enum walk_trigger i = 0; i < TRIGGER_COUNT; i++) {
		if (walker->triggers >> i & 1)
			walker->programs[i] = bpf_object_load(
				&walker->object, i == AT_SAMPLES ? "at_sample" : "at_hit", types[i],
				err);
		if (walker->programs[i] < 0)
			return -1;
	}
	return 0;
}

int walker_load(struct frame_walker *walker, struct prec_error *err)
{
	if (!walker->is_loaded && !walker->refusal.code) {
		bool failed = load_programs(walker, &walker->refusal);

		bpf_object_settle(&walker->object);
		walker->is_loaded = !failed;
	}
	if (walker->is_loaded)
		return 0;
	*err = walker->refusal;
	return -1;
}

void walker_close(struct frame_walker *walker)
{
	bpf_object_close(&walker->object);
	prec_map_free(&walker->images);
}

/* 0 if the process has gone, or is in the middle of an exec. */
static uint64_t key_of(const struct task_stat *task)
{
	return task->code && task->code_end ? image_key(task->code, task->code_end, task->arguments)
					    : 0;
}

static bool find_entry(const struct frame_walker *walker, uint64_t key, struct image_entry *ret)
{
	return bpf_object_get(&walker->object, "images", key, ret) && ret->key == key;
}

bool walker_find_image(const struct frame_walker *walker, pid_t tid, struct image_entry *ret)
{
	struct task_stat task;

	return proc_read_stat(tid, false, &task) && find_entry(walker, key_of(&task), ret);
}

/* Keep only the images that some process still has. */
static void sweep_images(struct frame_walker *walker)
{
	struct pid_set processes = { 0 };
	struct prec_map alive = { 0 };
	const struct prec_map_slot *slot;
	struct prec_error ignored;
	struct task_stat task;

	proc_list_processes(&processes, &ignored);
	for (size_t i = 0; i < processes.count; i++)
		if (proc_read_stat(processes.items[i], false, &task) &&
		    prec_map_find(&walker->images, key_of(&task)))
			prec_map_insert(&alive, key_of(&task));
	for (size_t i = 0; (slot = prec_map_next(&walker->images, &i));)
		if (!prec_map_find(&alive, slot->key))
			bpf_object_remove(&walker->object, "images", slot->key);
	prec_map_free(&walker->images);
	walker->images = alive;
	pid_set_free(&processes);
}

/* False if the thread has gone. */
static bool await_exec(pid_t tid, struct task_stat *ret)
{
	for (int i = 0; i < EXEC_TRIES && proc_read_stat(tid, false, ret) && ret->state != 'Z';
	     i++) {
		if (key_of(ret))
			return true;
		usleep(EXEC_PAUSE_US);
	}
	return false;
}

int walker_add_image(struct frame_walker *walker, pid_t tid, struct interpreter_image image,
		     struct prec_error *err)
{
	struct task_stat task;

	if (!await_exec(tid, &task))
		return 0;
	if (!task.arguments)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "not permitted to look into their processes");
	if (++walker->additions % (MAX_IMAGES / 4) == 0)
		sweep_images(walker);
	struct image_entry entry;

	if (!find_entry(walker, key_of(&task), &entry))
		entry = (struct image_entry){ .key = key_of(&task), .image = image };
	else if (image.runtime != entry.image.runtime)
		entry.spare = image;
	if (!prec_map_insert(&walker->images, entry.key))
		return prec_fail_memory(err);
	return bpf_object_set(&walker->object, "images", entry.key, &entry, err);
}
