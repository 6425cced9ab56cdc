/* Threads that work for another, which is the one that sets the pace. */
#pragma once

#include <pthread.h>
#include <sched.h>

#define CACHE_LINE_BYTES 64
/* How far ahead to fetch a stream of bytes that passes from one CPU to another. */
#define PREFETCH_BYTES 2048

/* Call it first in such a thread. On waking, it then does not take the CPU of the one that woke it.
 */
static inline void prec_thread_begin(const char *name)
{
	pthread_setname_np(pthread_self(), name);
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
}

/* Start fetching a cache line that another CPU has read, and that this one is about to write. */
#ifdef __x86_64__
#define prec_prefetch_own(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define prec_prefetch_own(address) __builtin_prefetch(address, 1)
#endif
