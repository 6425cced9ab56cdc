#include "recorder/interpreters/blocked.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static struct walk_state *walk_in_hand;
static pid_t thread_in_hand;

static long read_user(void *to, uint32_t size, uint64_t from)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's. */
	struct iovec here = { to, size }, there = { (void *)(uintptr_t)from, size };

	if (process_vm_readv(thread_in_hand, &here, 1, &there, 1, 0) == (ssize_t)size)
		return 0;
	memset(to, 0, size);
	return -1;
}

#define FUNCTION(name) static long name(uint64_t key)
#define OPAQUE(value) (value)
#define walk_of(key) ((void)(key), walk_in_hand)
#include "recorder/bpf/programs/python.h"

/* Only a debugger can get the thread pointer, but glibc keeps this list in struct pthread. */
bool blocked_walk(struct walk_state *state, pid_t tid)
{
	uintptr_t list = 0;
	size_t size;

	syscall(SYS_get_robust_list, tid, &list, &size);
	state->self = list;
	state->head.size = 0;
	walk_in_hand = state;
	thread_in_hand = tid;
	return list && walk_python(0);
}
