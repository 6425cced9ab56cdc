#include "recorder/session/priority.h"

#include <errno.h>
#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libformat/cli/message.h"

#define SHORTEST_SLICE_NS 100000
#define PROMPT_NICE (-10)

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns, deadline_ns, period_ns;
};

/*
 * A busy ring overflows in less than another thread's time slice. Since Linux 6.12 anyone may ask
 * for a short slice, and so get to the front when woken. Neither request matters if it is refused,
 * and neither is made of a rec that the user has given a priority or a policy.
 */
static void ask_for_promptness(void)
{
	struct scheduling now = { 0 };

	if (syscall(SYS_sched_getattr, 0, &now, sizeof(now), 0) || now.policy != SCHED_OTHER ||
	    now.nice)
		return;
	now.slice_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &now, 0);
	setpriority(PRIO_PROCESS, 0, PROMPT_NICE);
}

int priority_raise(int realtime, struct prec_error *err)
{
	if (!realtime) {
		ask_for_promptness();
		return 0;
	}
	if (!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = realtime }))
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot take the real-time priority %d",
		       realtime);
	return advise(err, "-r needs CAP_SYS_NICE, or `ulimit -r` of at least that");
}
