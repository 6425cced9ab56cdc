/*
 * A library for LD_PRELOAD that makes perf_event_open answer as other kernels and machines do.
 * Each variable is a number:
 *
 *   KERNEL_VERSION    504 for Linux 5.4: refuse what came later, as it did on arm64
 *   ALL_ERRNO         refuse every event with this errno
 *   HARDWARE_ERRNO    refuse hardware events with this errno
 *   COUNTERS          have a PMU with this many counters, all of which count page faults
 *   MAX_PRECISE       the precise_ip that this PMU allows
 *   RUNNING_DIVISOR   its counters say that they were enabled this many times as long as they ran
 *   OFFLINE_CPU       this CPU is offline
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_ATTR 144
#define MAX_DESCRIPTORS 4096

static bool multiplexed[MAX_DESCRIPTORS];

static long setting(const char *name, long otherwise)
{
	const char *text = getenv(name);

	return text ? atol(text) : otherwise;
}

static int is_too_new(const struct perf_event_attr *attr, unsigned long flags)
{
	const struct {
		long since;
		unsigned long long used;
	} features[] = {
		{ 612, attr->inherit && (attr->sample_type & PERF_SAMPLE_READ) },
		{ 600, attr->read_format & 1 << 4 },
		{ 512, attr->build_id || (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) },
		{ 511,
		  attr->sample_type & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE) },
		{ 507, attr->cgroup || (attr->sample_type & PERF_SAMPLE_CGROUP) },
		{ 501, attr->ksymbol || attr->bpf_event },
		{ 413, attr->inherit && (attr->read_format & PERF_FORMAT_GROUP) },
		{ 412, attr->namespaces },
		{ 408, attr->sample_max_stack },
		{ 407, attr->write_backward },
		{ 403, attr->context_switch },
		{ 401, attr->use_clockid },
		{ 316, attr->mmap2 || attr->comm_exec },
		{ 314, flags & PERF_FLAG_FD_CLOEXEC },
	};

	for (size_t i = 0; i < sizeof(features) / sizeof(features[0]); i++) {
		if (features[i].used && features[i].since > setting("KERNEL_VERSION", 9999))
			return 1;
	}
	return 0;
}

/* The errno to refuse with, or 0 with @attr changed to something that the real kernel has. */
static int refusal(struct perf_event_attr *attr, int cpu, int group, unsigned long flags)
{
	static long counters_used;

	if (getenv("ALL_ERRNO"))
		return (int)setting("ALL_ERRNO", 0);
	if (is_too_new(attr, flags))
		return EINVAL;
	if (cpu == setting("OFFLINE_CPU", -2))
		return ENODEV;
	if (group < 0)
		counters_used = 0;
	if (attr->type != PERF_TYPE_HARDWARE)
		return 0;
	if (attr->config >> 32 && setting("KERNEL_VERSION", 9999) < 606)
		return ENOENT;
	if (!getenv("COUNTERS"))
		return (int)setting("HARDWARE_ERRNO", 0);
	if (attr->precise_ip > setting("MAX_PRECISE", 0))
		return EOPNOTSUPP;
	if (++counters_used > setting("COUNTERS", 0))
		return EINVAL;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_PAGE_FAULTS;
	return 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	union {
		struct perf_event_attr attr;
		char bytes[LONGEST_ATTR];
	} copy = { .bytes = { 0 } };
	va_list list;
	void *first;
	long rest[5], result;
	bool is_hardware = false;

	va_start(list, number);
	first = va_arg(list, void *);
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open) {
		int error;

		memcpy(&copy, first, ((struct perf_event_attr *)first)->size);
		first = &copy;
		is_hardware = copy.attr.type == PERF_TYPE_HARDWARE;
		error = refusal(&copy.attr, (int)rest[1], (int)rest[2], rest[3]);
		if (error) {
			errno = error;
			return -1;
		}
	}
	result = real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
	if (number == SYS_perf_event_open && result >= 0 && result < MAX_DESCRIPTORS)
		multiplexed[result] = is_hardware && getenv("RUNNING_DIVISOR");
	return result;
}

/* Alone or in a group, a reading's second word is the time enabled. */
ssize_t read(int fd, void *buffer, size_t size)
{
	ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
	ssize_t result = real(fd, buffer, size);

	if (result >= 16 && fd < MAX_DESCRIPTORS && multiplexed[fd])
		((uint64_t *)buffer)[1] *= setting("RUNNING_DIVISOR", 1);
	return result;
}

int close(int fd)
{
	int (*real)(int) = dlsym(RTLD_NEXT, "close");

	if (fd >= 0 && fd < MAX_DESCRIPTORS)
		multiplexed[fd] = false;
	return real(fd);
}

/* The oldest kernel that rec supports has the ioctl for ids; below 314 this one pretends not to. */
int ioctl(int fd, unsigned long request, ...)
{
	int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
	va_list list;
	void *argument;

	va_start(list, request);
	argument = va_arg(list, void *);
	va_end(list);
	if (request == PERF_EVENT_IOC_ID && setting("KERNEL_VERSION", 9999) < 314) {
		errno = ENOTTY;
		return -1;
	}
	return real(fd, request, argument);
}
