/*
 * A library for LD_PRELOAD that makes a process's Nth allocation fail, counting from 1 and in all
 * its threads and libraries. The programs that it starts are left alone.
 *
 *   FAIL_AT=N       which one; 0 for none
 *   FAIL_REST=1     all the later ones too
 *   FAIL_SPARE=TEXT neither count nor fail those of the library with TEXT in its path
 *   FAIL_COUNT=FILE receives the number of allocations when the process exits, and then the
 *                   number of the first one of each distinct call stack
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *library);

enum {
	STACK_DEPTH = 12,
	STACK_SLOTS = 65521,
};

/* By the hash of a call stack. Two that collide count as one. */
static atomic_long first_with_stack[STACK_SLOTS];
static atomic_long made;
static long fail_at;
static bool counting, fail_rest;
static uintptr_t spared_start, spared_end;

static int find_spared(struct dl_phdr_info *library, size_t size, void *text)
{
	(void)size;
	for (int i = 0; i < library->dlpi_phnum && strstr(library->dlpi_name, text); i++) {
		if (library->dlpi_phdr[i].p_flags & PF_X) {
			spared_start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
			spared_end = spared_start + library->dlpi_phdr[i].p_memsz;
		}
	}
	return 0;
}

static void stop_counting(void)
{
	counting = false;
}

static void end(void *unused);

__attribute__((constructor)) static void begin(void)
{
	const char *at = getenv("FAIL_AT");

	/* The first call loads a library, and so allocates. */
	backtrace(&(void *){ NULL }, 1);
	fail_at = at ? strtol(at, NULL, 10) : 0;
	fail_rest = getenv("FAIL_REST");
	if (getenv("FAIL_SPARE"))
		dl_iterate_phdr(find_spared, getenv("FAIL_SPARE"));
	unsetenv("LD_PRELOAD");
	pthread_atfork(NULL, NULL, stop_counting);
	/* This runs ahead of all destructors. gcov's does not check its allocations. */
	__cxa_thread_atexit_impl(end, NULL, &counting);
	counting = true;
}

static void end(void *unused)
{
	const char *path = getenv("FAIL_COUNT");
	int fd = counting && path ? open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;

	(void)unused;
	stop_counting();
	if (fd < 0)
		return;
	dprintf(fd, "%ld\n", (long)made);
	for (int i = 0; i < STACK_SLOTS; i++)
		if (first_with_stack[i])
			dprintf(fd, "%ld\n", (long)first_with_stack[i]);
}

static void note_stack(long number)
{
	void *frames[STACK_DEPTH];
	uint64_t hash = 0;

	for (int i = 0, count = backtrace(frames, STACK_DEPTH); i < count; i++)
		hash = hash * 1000003 + (uintptr_t)frames[i];
	atomic_compare_exchange_strong(&first_with_stack[hash % STACK_SLOTS], &(long){ 0 }, number);
}

/* Whether the allocation in hand is for libdw, which does not check each. */
static bool is_for_careless_library(void)
{
	void *frames[8];

	for (int i = 0, count = backtrace(frames, 8); i < count; i++) {
		Dl_info place;

		if (!dladdr(frames[i], &place))
			return false;
		if (!strstr(place.dli_fname, "fail_allocation") &&
		    !strstr(place.dli_fname, "/libc."))
			return strstr(place.dli_fname, "/libdw");
	}
	return false;
}

static bool fails_for(uintptr_t caller)
{
	bool spared = caller >= spared_start && caller < spared_end;
	long number = counting && !spared ? ++made : 0;

	if (number && !fail_at)
		note_stack(number);
	if (!number || !fail_at || (fail_rest ? number < fail_at : number != fail_at))
		return false;
	/* perf2sql turns its crashes into errors. Any other must show. */
	if (number == fail_at && !is_for_careless_library()) {
		signal(SIGSEGV, SIG_DFL);
		signal(SIGABRT, SIG_DFL);
	}
	errno = ENOMEM;
	return true;
}

#define fails() fails_for((uintptr_t)__builtin_return_address(0))

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return fails() ? NULL : __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return fails() ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **ret, size_t alignment, size_t size)
{
	*ret = aligned_alloc(alignment, size);
	return *ret ? 0 : ENOMEM;
}
