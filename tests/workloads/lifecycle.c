/*
 * lifecycle MODE: burns CPU time in the function WORK (set by -D) around a change to the process.
 *
 *   orphan        forks and exits; the child works
 *   exec PROGRAM  works, then executes PROGRAM with the mode "work"
 *   names         works in threads with awkward names, one of which is renamed midway
 *   brief         runs 600 children that work for less than a millisecond each
 *   deep          works 300 calls deep
 *   work          just works
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif

enum {
	MICROSECONDS = 60000
};

static volatile unsigned long sink;

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void WORK(long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
		for (long i = 0; i < microseconds; i++)
			sink += i;
}

__attribute__((noinline)) static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		WORK(MICROSECONDS);
	sink++;
}

static void *work_as(void *name)
{
	prctl(PR_SET_NAME, name);
	WORK(MICROSECONDS);
	return NULL;
}

static void work_under_names(void)
{
	static char *const names[] = { "a 1", "[x 0]", "p;q", "two\nlines", "bad\xff" };

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, work_as, names[i]) || pthread_join(thread, NULL))
			exit(1);
	}
	work_as("before");
	work_as("after");
}

static void run_brief_children(void)
{
	for (int i = 0; i < 600; i++) {
		if (!fork()) {
			WORK(400);
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "work";

	if (!strcmp(mode, "names"))
		work_under_names();
	else if (!strcmp(mode, "brief"))
		run_brief_children();
	else if (!strcmp(mode, "deep"))
		descend(300);
	else if (strcmp(mode, "orphan") != 0 || !fork())
		WORK(MICROSECONDS);
	if (!strcmp(mode, "exec") && argc > 2)
		return execl(argv[2], argv[2], "work", (char *)NULL);
	return 0;
}
