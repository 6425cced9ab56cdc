#include "recorder/open/rehearsal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/cli/message.h"
#include "recorder/system/perf_event.h"
#include "recorder/system/pseudofs.h"

#define KERNEL_ENOTSUPP 524

static int open_in_own_mapping(const struct event *event)
{
	struct prec_attr attr = event_attr_to_open(event, event->attr);
	int file = prec_open_regular(AT_FDCWD, event->probe);
	size_t size = file < 0 ? 0 : (size_t)lseek(file, 0, SEEK_END);
	void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

	attr = (struct prec_attr){ .type = attr.type,
				   .size = PREC_ATTR_KNOWN_BYTES,
				   .config = attr.config,
				   .config1 = attr.config1,
				   .config2 = attr.config2,
				   .disabled = true };
	int fd = kernel_open(&attr, 0, CPU_ANY, -1, 0);

	if (mapping != MAP_FAILED)
		munmap(mapping, size);
	close_keeping_errno(file);
	return fd;
}

/* Any other refusal comes again when the event is opened, and is explained then. */
static int rehearse(struct probe_rehearsal *rehearsal, const struct event *event,
		    struct prec_error *err)
{
	if (!prec_grow(rehearsal->descriptors, rehearsal->capacity, rehearsal->count + 1))
		return prec_fail_memory(err);
	int fd = open_in_own_mapping(event);

	if (fd >= 0)
		rehearsal->descriptors[rehearsal->count++] = fd;
	if (fd != -KERNEL_ENOTSUPP && fd != -EOPNOTSUPP && fd != -ENOEXEC)
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, 0,
		       "cannot set the probe %s: the kernel cannot probe that kind of instruction",
		       event->name);
	return advise(err, "put a uprobe on the one before or after it, which objdump -dF shows");
}

int rehearsal_begin(struct probe_rehearsal *rehearsal, const struct event_list *events,
		    struct prec_error *err)
{
	for (int of_entries = 0; of_entries < 2; of_entries++) {
		for (size_t i = 0; i < events->count; i++) {
			const struct event *event = &events->items[i];

			if (event_is_uprobe(event) && event->is_at_exits != of_entries &&
			    rehearse(rehearsal, event, err))
				return -1;
		}
	}
	return 0;
}

void rehearsal_end(struct probe_rehearsal *rehearsal)
{
	for (size_t i = 0; i < rehearsal->count; i++)
		close(rehearsal->descriptors[i]);
	free(rehearsal->descriptors);
	*rehearsal = (struct probe_rehearsal){ 0 };
}
