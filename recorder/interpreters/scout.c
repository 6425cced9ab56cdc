#include "recorder/interpreters/scout.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libformat/record/mapping.h"
#include "recorder/capture/access.h"
#include "recorder/capture/binaries.h"
#include "recorder/interpreters/python.h"
#include "recorder/system/clock.h"
#include "recorder/system/pseudofs.h"

#define PATIENCE SECOND

enum {
	MAX_WAITING = 1 << 16,
};

/* One without a name asks for the walker alone. */
struct scout_request {
	struct scout_request *next;
	struct prec_sideband mapping;
	uint8_t build_id[PREC_MAX_BUILD_ID_BYTES];
	char name[];
};

/* An interpreter, with its addresses counted from the mapping that it was found in. */
struct scouted_file {
	bool can_be_walked;
	struct interpreter_image image;
};

struct interpreter_scout {
	pthread_t thread;
	bool has_thread;
	int descriptor;
	_Atomic uint64_t plain[1024]; /* Some of the `files` that are of no interest. */

	struct prec_map files; /* By binaries_key(). The thread's own. */
	struct frame_walker walker;

	pthread_mutex_t lock; /* Guards all below. */
	pthread_cond_t changed;
	struct scout_request *first, **last;
	size_t waiting; /* With the one in hand. */
	bool is_stopping;
	struct event_plan news; /* Only its notices are used. */
};

PREC_PRINTF(3, 4)
static void tell(struct interpreter_scout *scout, const char *subject, const char *format, ...)
{
	char message[sizeof(scout->news.notices->message)];
	struct prec_error ignored;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	pthread_mutex_lock(&scout->lock);
	plan_notice(&scout->news, &ignored, PREC_KIND(no_python_frames), subject, "%s", message);
	pthread_mutex_unlock(&scout->lock);
	eventfd_write(scout->descriptor, 1);
}

static void move_image(struct interpreter_image *image, uint64_t distance)
{
	image->runtime += distance;
	image->evaluator += distance;
	image->evaluator_end += distance;
}

static bool place_image(const struct elf_file *file, const struct prec_sideband *mapping,
			struct interpreter_image *image)
{
	for (const struct prec_segment *at = file->segments;
	     at < file->segments + file->segment_count; at++)
		if (at->flags & PF_X && at->offset - mapping->pgoff < mapping->length) {
			move_image(image, at->offset - mapping->pgoff - at->address);
			return true;
		}
	return false;
}

/* NULL if the file is out of reach just now. */
static struct scouted_file *examine(struct interpreter_scout *scout,
				    const struct prec_sideband *mapping)
{
	int fd = access_mapped_file(mapping, NULL);
	struct scouted_file *found = fd < 0 ? NULL : calloc(1, sizeof(*found));
	struct elf_file *file;
	struct prec_error why;

	if (!found) {
		close_keeping_errno(fd);
		return NULL;
	}
	if (elf_file_from_descriptor(fd, mapping->name, &file, &why))
		return found;
	int result = python_recognize(file, &found->image, &why);

	if (result < 0)
		tell(scout, mapping->name, "stacks in %s have no Python frames: %s", mapping->name,
		     why.cause);
	found->can_be_walked = result > 0 && place_image(file, mapping, &found->image);
	elf_file_release(file);
	return found;
}

/* The other thread has work to do as soon as there is a walker. */
static int load(struct interpreter_scout *scout, struct prec_error *err)
{
	if (scout->walker.is_loaded)
		return 0;
	if (walker_load(&scout->walker, err))
		return -1;
	eventfd_write(scout->descriptor, 1);
	return 0;
}

static int add_image(struct interpreter_scout *scout, const struct prec_sideband *mapping,
		     struct interpreter_image image, struct prec_error *err)
{
	move_image(&image, mapping->address);
	return load(scout, err) ? -1 : walker_add_image(&scout->walker, mapping->tid, image, err);
}

static void look_at(struct interpreter_scout *scout, const struct prec_sideband *mapping)
{
	uint64_t key = binaries_key(mapping);
	uint64_t *slot = prec_map_insert(&scout->files, key);
	struct prec_error why;

	if (slot && !*slot)
		*slot = (uintptr_t)examine(scout, mapping);
	const struct scouted_file *file = prec_map_pointer(slot);

	if (file && !file->can_be_walked)
		scout->plain[key % PREC_COUNT_OF(scout->plain)] = key;
	else if (file && add_image(scout, mapping, file->image, &why) &&
		 !python_writes_perf_map(&file->image, mapping->pid))
		tell(scout, "",
		     "stacks have no Python frames: %s; record as root, or run Python 3.12 or later with -X perf",
		     why.cause);
}

static void *serve(void *argument)
{
	struct interpreter_scout *scout = argument;
	struct prec_error ignored;

	pthread_mutex_lock(&scout->lock);
	while (scout->first || !scout->is_stopping) {
		struct scout_request *request = scout->first;

		if (!request) {
			pthread_cond_wait(&scout->changed, &scout->lock);
			continue;
		}
		if (!(scout->first = request->next))
			scout->last = &scout->first;
		pthread_mutex_unlock(&scout->lock);
		if (*request->name)
			look_at(scout, &request->mapping);
		else
			load(scout, &ignored);
		free(request);
		pthread_mutex_lock(&scout->lock);
		if (!--scout->waiting)
			pthread_cond_broadcast(&scout->changed);
	}
	pthread_mutex_unlock(&scout->lock);
	return NULL;
}

int scout_create(unsigned triggers, const struct prec_error *refusal,
		 struct interpreter_scout **ret, struct prec_error *err)
{
	struct interpreter_scout *scout = *ret = calloc(1, sizeof(*scout));

	if (!scout)
		return prec_fail_memory(err);
	scout->walker.triggers = triggers;
	scout->last = &scout->first;
	scout->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	scout->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	if (refusal)
		scout->walker.refusal = *refusal;
	scout->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return scout->descriptor < 0 ? prec_fail_os(err, errno, "cannot create an eventfd") : 0;
}

/* One that hangs on a file keeps what it has. */
void scout_destroy(struct interpreter_scout *scout)
{
	const struct prec_map_slot *slot;

	if (!scout)
		return;
	pthread_mutex_lock(&scout->lock);
	bool hangs = scout->waiting;

	scout->is_stopping = true;
	pthread_cond_broadcast(&scout->changed);
	pthread_mutex_unlock(&scout->lock);
	if (hangs) {
		pthread_detach(scout->thread);
		return;
	}
	if (scout->has_thread)
		pthread_join(scout->thread, NULL);
	for (size_t i = 0; (slot = prec_map_next(&scout->files, &i));)
		free(prec_map_pointer(&slot->value));
	prec_map_free(&scout->files);
	walker_close(&scout->walker);
	plan_deinit(&scout->news);
	close_keeping_errno(scout->descriptor);
	free(scout);
}

int scout_descriptor(const struct interpreter_scout *scout)
{
	return scout->descriptor;
}

static int send_request(struct interpreter_scout *scout, const struct prec_sideband *mapping,
			struct prec_error *err)
{
	int cause = scout->has_thread ? 0 : pthread_create(&scout->thread, NULL, serve, scout);

	if (cause)
		return prec_fail_os(err, cause, "cannot start a thread");
	scout->has_thread = true;
	size_t name_size = strlen(mapping->name) + 1;
	struct scout_request *request = malloc(sizeof(*request) + name_size);

	if (!request)
		return prec_fail_memory(err);
	*request = (struct scout_request){ .mapping = *mapping };
	request->mapping.name = memcpy(request->name, mapping->name, name_size);
	if (mapping->build_id.size)
		request->mapping.build_id.data =
			memcpy(request->build_id, mapping->build_id.data, mapping->build_id.size);
	pthread_mutex_lock(&scout->lock);
	if (scout->waiting < MAX_WAITING) {
		scout->waiting++;
		*scout->last = request;
		scout->last = &request->next;
		request = NULL;
	}
	pthread_mutex_unlock(&scout->lock);
	pthread_cond_broadcast(&scout->changed);
	free(request);
	return 0;
}

int scout_ask(struct interpreter_scout *scout, const struct prec_sideband *mapping,
	      struct prec_error *err)
{
	enum prec_mapping_kind kind = prec_mapping_kind(mapping->name);
	uint64_t key = binaries_key(mapping);

	/* A JIT can make any number of files in memory, but those have no build ids. */
	if ((kind != PREC_MAPPING_FILE &&
	     (kind != PREC_MAPPING_MEMFD || !mapping->build_id.size)) ||
	    scout->plain[key % PREC_COUNT_OF(scout->plain)] == key)
		return 0;
	return send_request(scout, mapping, err);
}

int scout_prepare(struct interpreter_scout *scout, struct prec_error *err)
{
	return send_request(scout, &(struct prec_sideband){ .name = "" }, err);
}

void scout_await(struct interpreter_scout *scout)
{
	uint64_t end = clock_ns(CLOCK_MONOTONIC) + PATIENCE;
	struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };
	int cause = 0;

	pthread_mutex_lock(&scout->lock);
	while (scout->waiting && !cause)
		cause = pthread_cond_clockwait(&scout->changed, &scout->lock, CLOCK_MONOTONIC,
					       &deadline);
	pthread_mutex_unlock(&scout->lock);
}

int scout_report(struct interpreter_scout *scout, struct event_plan *plan,
		 struct frame_walker **ret, struct prec_error *err)
{
	struct event_plan *news = &scout->news;
	eventfd_t changes;
	int result = 0;

	eventfd_read(scout->descriptor, &changes);
	*ret = scout->walker.is_loaded ? &scout->walker : NULL;
	pthread_mutex_lock(&scout->lock);
	for (size_t i = 0; !result && i < news->notice_count; i++)
		result = plan_notice(plan, err, news->notices[i].kind, news->notices[i].subject,
				     "%s", news->notices[i].message);
	news->notice_count = 0;
	pthread_mutex_unlock(&scout->lock);
	return result;
}
