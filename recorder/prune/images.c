#include "recorder/prune/images.h"

#include <stdlib.h>
#include <sys/param.h>

#include "recorder/system/clock.h"

/* A task is still sampled after its EXIT, so an image stays this long after its last use. */
#define AFTERLIFE SECOND

/* More than a process can have at once. One that gets here has unmapped most of them. */
#define MAX_RANGES (1 << 18)

/* Higher mappings are the kernel's. Nothing returns to [vsyscall], which lies there. */
#define USER_END (1ULL << 56)

struct image {
	struct image *older; /* Of the same pid. */
	int32_t pid;
	bool is_described; /* It starts with what /proc showed, if that could be read. */
	bool has_ended;
	uint64_t born, last_used, doubted_from;
	struct code_set *code;
	struct prec_map threads; /* Those that are alive. */
};

enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_DESCRIBE,
	CHANGE_THREAD,
	CHANGE_EXIT,
	CHANGE_MAP,
};

struct image_change {
	enum change_kind kind;
	int32_t pid, tid, parent;
	uint64_t time, start, end;
};

static void destroy(struct image *image)
{
	code_set_release(image->code);
	prec_map_free(&image->threads);
	free(image);
}

void images_deinit(struct process_images *images)
{
	const struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&images->newest, &i));) {
		for (struct image *image = prec_map_pointer(&slot->value), *older; image;
		     image = older) {
			older = image->older;
			destroy(image);
		}
	}
	for (size_t i = 0; i < images->changes.count; i++)
		free(images->changes.items[i].value);
	free(images->changes.items);
	free(images->ended.items);
	prec_map_free(&images->newest);
	*images = (struct process_images){ 0 };
}

/* False for a record that changes no image. */
static bool kind_of(const struct prec_record *record, enum change_kind *ret)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		*ret = record->sideband.pid != record->sideband.tid ? CHANGE_THREAD
		       : record->misc & PERF_RECORD_MISC_FORK_EXEC  ? CHANGE_DESCRIBE
								    : CHANGE_FORK;
		return true;
	case PERF_RECORD_COMM:
		*ret = CHANGE_EXEC;
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_EXIT:
		*ret = CHANGE_EXIT;
		return true;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		*ret = CHANGE_MAP;
		return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
		       record->sideband.address < USER_END;
	default:
		return false;
	}
}

int images_follow(struct process_images *images, const struct prec_record *record,
		  struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	enum change_kind kind;

	/* All the tasks of other pid namespaces are pid 0. */
	if (!kind_of(record, &kind) || body->pid <= 0)
		return 0;
	struct prec_heap_key key = { record->sample.time, images->arrivals++ };
	struct image_change *change = malloc(sizeof(*change));

	if (!change || !prec_heap_push(&images->changes, key, change)) {
		free(change);
		return prec_fail_memory(err);
	}
	*change = (struct image_change){
		.kind = kind,
		.pid = body->pid,
		.tid = body->tid,
		.parent = body->ppid,
		.time = key.time,
		.start = body->address,
		.end = body->address + body->length,
	};
	return 0;
}

static struct image *image_at(const struct process_images *images, int32_t pid, uint64_t time)
{
	struct image *image = prec_map_get(&images->newest, (uint32_t)pid);

	while (image && image->born > time)
		image = image->older;
	return image;
}

/* The image that is just later than @time, if there is one. */
static struct image *image_after(const struct process_images *images, int32_t pid, uint64_t time)
{
	struct image *after = NULL;

	for (struct image *image = prec_map_get(&images->newest, (uint32_t)pid);
	     image && image->born > time; image = image->older)
		after = image;
	return after;
}

static bool end_image(struct process_images *images, struct image *image, uint64_t time)
{
	if (!image || image->has_ended)
		return true;
	image->has_ended = true;
	image->last_used = MAX(image->last_used, time);
	prec_map_free(&image->threads);
	return prec_heap_push(&images->ended, (struct prec_heap_key){ image->last_used, 0 }, image);
}

/* An image with no code, and in doubt. NULL if memory ran out. */
static struct image *begin_image(struct process_images *images, int32_t pid, uint64_t time)
{
	struct image *older = image_at(images, pid, time), *newer = image_after(images, pid, time);
	struct image *image = calloc(1, sizeof(*image));
	uint64_t *newest = image ? prec_map_insert(&images->newest, (uint32_t)pid) : NULL;

	if (!newest) {
		free(image);
		return NULL;
	}
	*image = (struct image){ .older = older, .pid = pid, .born = time };
	if (newer)
		newer->older = image;
	else
		*newest = (uintptr_t)image;
	if (!prec_map_insert(&image->threads, (uint32_t)pid) || !end_image(images, older, time) ||
	    (newer && !end_image(images, image, newer->born)))
		return NULL;
	return image;
}

/* Its EXIT may be among what was lost. If it lives, its next image is about to be described. */
static bool doubt_image(struct process_images *images, struct image *image)
{
	image->doubted_from = MIN(image->doubted_from, images->lost_from);
	return end_image(images, image, images->lost_until);
}

static bool apply_birth(struct process_images *images, const struct image_change *change)
{
	const struct image *parent = image_at(images, change->parent, change->time);
	struct image *image = begin_image(images, change->pid, change->time);

	if (!image)
		return false;
	image->is_described = change->kind == CHANGE_DESCRIBE;
	if (change->kind == CHANGE_EXEC)
		image->doubted_from = NEVER;
	if (change->kind == CHANGE_FORK && parent) {
		image->code = code_set_share(parent->code);
		image->doubted_from = parent->doubted_from;
	}
	return change->time >= images->lost_until || doubt_image(images, image);
}

static bool apply_mapping(struct process_images *images, struct image *image,
			  const struct image_change *change)
{
	/* A process whose birth went unseen may end unseen too, so it stays only while in use. */
	if (!image) {
		image = begin_image(images, change->pid, change->time);
		if (!image || !end_image(images, image, change->time))
			return false;
	}
	if (image->is_described && change->time == image->born && image->born >= images->lost_until)
		image->doubted_from = NEVER;
	if (!image->code || image->code->count < MAX_RANGES)
		return code_set_add(&image->code, change->start, change->end);
	image->doubted_from = MIN(image->doubted_from, change->time);
	return true;
}

static bool apply(struct process_images *images, const struct image_change *change)
{
	struct image *image = image_at(images, change->pid, change->time);

	switch (change->kind) {
	case CHANGE_THREAD:
		return !image || image->has_ended ||
		       prec_map_insert(&image->threads, (uint32_t)change->tid);
	case CHANGE_EXIT:
		if (!image)
			return true;
		prec_map_remove(&image->threads, (uint32_t)change->tid);
		return image->threads.count || end_image(images, image, change->time);
	case CHANGE_MAP:
		return apply_mapping(images, image, change);
	default:
		return apply_birth(images, change);
	}
}

static int apply_until(struct process_images *images, uint64_t time, struct prec_error *err)
{
	while (images->changes.count && images->changes.items[0].key.time <= time) {
		struct image_change *change = prec_heap_pop(&images->changes);
		bool is_applied = apply(images, change);

		free(change);
		if (!is_applied)
			return prec_fail_memory(err);
	}
	return 0;
}

int images_note_loss(struct process_images *images, uint64_t from, uint64_t until,
		     struct prec_error *err)
{
	const struct prec_map_slot *slot;

	/* An earlier loss must first reach the images that began before it. */
	if (apply_until(images, from - 1, err))
		return -1;
	images->lost_from = from;
	images->lost_until = until;
	for (size_t i = 0; (slot = prec_map_next(&images->newest, &i));)
		for (struct image *image = prec_map_pointer(&slot->value); image;
		     image = image->older)
			if (!doubt_image(images, image))
				return prec_fail_memory(err);
	return 0;
}

int images_find(struct process_images *images, int32_t pid, uint64_t time, struct known_code *ret,
		struct prec_error *err)
{
	if (apply_until(images, time, err))
		return -1;
	struct image *image = image_at(images, pid, time);

	/* A task that has been reaped has pid -1, and no code any more. */
	*ret = (struct known_code){ .in_doubt = pid >= 0 };
	if (!image)
		return 0;
	image->last_used = MAX(image->last_used, time);
	*ret = (struct known_code){ image->code, time >= image->doubted_from };
	return 0;
}

static void forget(struct process_images *images, struct image *image)
{
	uint64_t *newest = prec_map_find(&images->newest, (uint32_t)image->pid);
	struct image *newer = prec_map_pointer(newest);

	if (newer != image) {
		while (newer->older != image)
			newer = newer->older;
		newer->older = image->older;
	} else if (image->older) {
		*newest = (uintptr_t)image->older;
	} else {
		prec_map_remove(&images->newest, (uint32_t)image->pid);
	}
	destroy(image);
}

int images_advance(struct process_images *images, uint64_t watermark, struct prec_error *err)
{
	struct prec_heap *ended = &images->ended;

	if (apply_until(images, watermark, err))
		return -1;
	while (ended->count && ended->items[0].key.time + AFTERLIFE < watermark) {
		const struct image *image = ended->items[0].value;

		if (image->last_used > ended->items[0].key.time)
			prec_heap_postpone(ended, (struct prec_heap_key){ image->last_used, 0 });
		else
			forget(images, prec_heap_pop(ended));
	}
	return 0;
}
