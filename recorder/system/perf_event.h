/* The system call, and small trials that find out why it refused something. */
#pragma once

#include <sys/types.h>

#include "libformat/record/attr.h"
#include "recorder/system/cpumap.h"

/* Returns a descriptor that closes on exec, or minus the errno. */
int kernel_open(const struct prec_attr *attr, pid_t pid, struct cpu cpu, int group_fd,
		unsigned long flags);

/* An event that any kernel has, and that anybody may open who may open anything. */
struct prec_attr kernel_plain_attr(void);

/* Open an event and close it again. Returns 0 or the errno. A @pid of 0 is rec itself. */
int kernel_try(const struct prec_attr *attr, pid_t pid, struct cpu cpu);

/* The same for the plain event. */
int kernel_try_plain(pid_t pid, struct cpu cpu);

/* kernel.perf_event_paranoid. */
long kernel_paranoid_level(void);

/* Whether we may sample in user space, but not in the kernel. */
bool kernel_mode_is_forbidden(void);

/* Whether the CPU has no counter for a generic hardware or cache event. */
bool kernel_lacks_event(const struct prec_attr *attr);

/* Kernels and hypervisors differ in how they say that no PMU takes an event. */
bool errno_means_no_such_event(int error);
