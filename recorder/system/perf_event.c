/* The only caller of perf_event_open. */
#include "recorder/system/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/system/pseudofs.h"

static int call(const struct prec_attr *attr, pid_t pid, struct cpu cpu, int group_fd,
		unsigned long flags)
{
	/* The kernel writes its own size into an attr that is too long, so it gets a copy. */
	uint64_t bytes[PREC_ATTR_KNOWN_BYTES / 8];
	long fd;

	prec_attr_encode(attr, bytes, attr->size, PREC_HOST_BIG_ENDIAN);
	fd = syscall(SYS_perf_event_open, bytes, pid, cpu.number, group_fd, flags);
	return fd < 0 ? -errno : (int)fd;
}

int kernel_open(const struct prec_attr *attr, pid_t pid, struct cpu cpu, int group_fd,
		unsigned long flags)
{
	int fd = call(attr, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);

	if (fd != -EINVAL)
		return fd;

	/* Before Linux 3.14 the flag itself is invalid. */
	fd = call(attr, pid, cpu, group_fd, flags);
	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

struct prec_attr kernel_plain_attr(void)
{
	return (struct prec_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PREC_ATTR_KNOWN_BYTES,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
}

int kernel_try(const struct prec_attr *attr, pid_t pid, struct cpu cpu)
{
	int fd = kernel_open(attr, pid, cpu, -1, 0);

	if (fd < 0)
		return -fd;
	close(fd);
	return 0;
}

int kernel_try_plain(pid_t pid, struct cpu cpu)
{
	struct prec_attr attr = kernel_plain_attr();

	return kernel_try(&attr, pid, cpu);
}

long kernel_paranoid_level(void)
{
	return kernel_setting("perf_event_paranoid", 2);
}

bool kernel_mode_is_forbidden(void)
{
	struct prec_attr attr = kernel_plain_attr();
	int error;

	attr.exclude_kernel = false;
	error = kernel_try(&attr, 0, CPU_ANY);
	return (error == EACCES || error == EPERM) && !kernel_try_plain(0, CPU_ANY);
}

bool errno_means_no_such_event(int error)
{
	return error == ENOENT || error == ENXIO || error == ENODEV || error == EOPNOTSUPP;
}

bool kernel_lacks_event(const struct prec_attr *attr)
{
	struct prec_attr trial = kernel_plain_attr();
	int error;

	trial.type = attr->type;
	trial.config = attr->config;
	error = kernel_try(&trial, 0, CPU_ANY);
	return errno_means_no_such_event(error) || error == EINVAL;
}
