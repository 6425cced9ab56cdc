#include "recorder/prune/untouched.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "libformat/base/clock.h"
#include "libformat/base/map.h"
#include "recorder/system/proc.h"

enum {
	/* A thread that is sampled there only once is not worth a look. */
	SIGHTINGS = 2,
	/* The time that the thread rests, over the time that it has worked. */
	REST_FACTOR = 50,
	/* Threads start together, so it works this long before it rests. */
	STINT_NS = 2000000,
};

/* The part of a thread's stack that a copy lacked. */
struct touch_request {
	uint64_t start, end;
	int32_t tid;
};

/* Where the private, writable memory that has no file and holds @address ends; or 0. */
static uint64_t end_of_stack(pid_t tid, uint64_t address)
{
	struct prec_sideband mapping = { 0 };
	char path[32], *line = NULL;
	size_t capacity = 0;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	FILE *maps = fopen(path, "re");

	if (!maps)
		return 0;
	while (mapping.address + mapping.length <= address && getline(&line, &capacity, maps) > 0)
		proc_parse_mapping(line, &mapping);
	free(line);
	fclose(maps);
	bool is_stack = address - mapping.address < mapping.length && !mapping.inode &&
			mapping.prot & PROT_WRITE && mapping.flags == MAP_PRIVATE;

	return is_stack ? mapping.address + mapping.length : 0;
}

static void touch(const struct touch_request *request)
{
	uint64_t end = end_of_stack(request->tid, request->start - 1), at = request->start;
	char path[32], byte;

	if (end <= at)
		return;
	snprintf(path, sizeof(path), "/proc/%d/mem", request->tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	while (at < MIN(end, request->end) && pread(fd, &byte, 1, (off_t)at) == 1)
		at += getpagesize();
	close(fd);
}

/* It owns nothing but its end of the pipe, so nobody waits for it. */
static void *serve(void *argument)
{
	int fd = (int)(intptr_t)argument;
	struct touch_request request;
	uint64_t rested_for = 0;

	while (read(fd, &request, sizeof(request)) == sizeof(request)) {
		touch(&request);
		uint64_t worked = clock_ns(CLOCK_THREAD_CPUTIME_ID) - rested_for;

		if (worked < STINT_NS)
			continue;
		usleep(worked * REST_FACTOR / 1000);
		rested_for += worked;
	}
	close(fd);
	return NULL;
}

/* The end of the pipe to write to, or -1. */
static int start_thread(void)
{
	pthread_t thread;
	int ends[2];

	if (!proc_is_ours() || pipe2(ends, O_CLOEXEC))
		return -1;
	if (fcntl(ends[1], F_SETFL, O_NONBLOCK) ||
	    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is only carried. */
	    pthread_create(&thread, NULL, serve, (void *)(intptr_t)ends[0])) {
		close(ends[0]);
		close(ends[1]);
		return -1;
	}
	pthread_detach(thread);
	return ends[1];
}

void untouched_note(struct untouched_pages *pages, const struct prec_sample *sample, uint64_t sp)
{
	struct touch_request request;

	memset(&request, 0, sizeof(request));
	request.start = sp + sample->stack.pruned.copied;
	request.end = sp + sample->stack.size;
	request.tid = sample->tid;
	if (request.start >= request.end || request.tid <= 0)
		return;
	struct short_copy *seen = &pages->seen[prec_mix(request.start ^ (uint32_t)request.tid) %
					       PREC_COUNT_OF(pages->seen)];

	if (seen->end != request.start || seen->tid != request.tid)
		*seen = (struct short_copy){ request.start, request.tid, 0 };
	if (++seen->count != SIGHTINGS)
		return;
	if (!pages->has_started)
		pages->requests = start_thread();
	pages->has_started = true;
	/* If the pipe is full, a later sample asks again. */
	if (pages->requests >= 0 && write(pages->requests, &request, sizeof(request)) < 0)
		seen->count = 0;
}

void untouched_deinit(struct untouched_pages *pages)
{
	if (pages->has_started && pages->requests >= 0)
		close(pages->requests);
}
