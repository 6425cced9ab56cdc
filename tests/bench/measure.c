/*
 * measure REPORT COMMAND...: runs the command and writes to REPORT, in one line: the seconds that
 * passed, its own CPU seconds, those with its children's, and the peak resident KiB.
 *
 * time(1) cannot tell a recorder's CPU time from that of the workload it starts, and a child of
 * Python starts with Python's peak memory.
 */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double read_clock(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		err(125, "clock_gettime");
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	double start = read_clock(CLOCK_MONOTONIC), wall, own;
	struct rusage usage;
	clockid_t clock;
	siginfo_t info;
	FILE *report;
	int status;
	pid_t pid;

	if (argc < 3)
		errx(125, "usage: measure REPORT COMMAND...");
	pid = fork();
	if (pid == 0) {
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	/* Its CPU clock can be read until it is reaped. */
	if (pid < 0 || waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT))
		err(125, "cannot run %s", argv[2]);
	wall = read_clock(CLOCK_MONOTONIC) - start;
	if (clock_getcpuclockid(pid, &clock))
		errx(125, "cannot read the CPU time of %s", argv[2]);
	own = read_clock(clock);
	if (wait4(pid, &status, 0, &usage) < 0)
		err(125, "wait4");

	report = fopen(argv[1], "w");
	if (!report)
		err(125, "%s", argv[1]);
	fprintf(report, "%.6f %.6f %.6f %ld\n", wall, own,
		seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
	if (fclose(report))
		err(125, "%s", argv[1]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
