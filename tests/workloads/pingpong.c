/*
 * pingpong ROUNDS: a thread called "waker" wakes one called "sleeper" exactly that many times,
 * each time once it has seen it asleep in await_ping(). Prints the two thread ids.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int channel[2];
static int rounds;
static atomic_int sleeper_tid, round_awaited;

__attribute__((noinline)) static void await_ping(void)
{
	char byte;

	if (read(channel[0], &byte, 1) != 1)
		exit(1);
}

static void *sleeper(void *unused)
{
	prctl(PR_SET_NAME, "sleeper");
	sleeper_tid = gettid();
	for (int round = 1; round <= rounds; round++) {
		round_awaited = round;
		await_ping();
	}
	return unused;
}

/* The kernel shows a thread's system call only once the thread is off its CPU. */
static int is_asleep_in_read(int tid)
{
	char path[64], text[256] = "", expected[32];

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	snprintf(expected, sizeof(expected), "%d 0x%x ", SYS_read, channel[0]);
	int fd = open(path, O_RDONLY);

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		exit(1);
	close(fd);
	return !strncmp(text, expected, strlen(expected));
}

int main(int argc, char **argv)
{
	pthread_t thread;

	rounds = argc > 1 ? atoi(argv[1]) : 10;
	if (pipe(channel) || pthread_create(&thread, NULL, sleeper, NULL))
		return 1;
	prctl(PR_SET_NAME, "waker");
	for (int round = 1; round <= rounds; round++) {
		while (round_awaited != round || !is_asleep_in_read(sleeper_tid))
			usleep(200);
		if (write(channel[1], "", 1) != 1)
			return 1;
	}
	pthread_join(thread, NULL);
	printf("%d %d\n", gettid(), sleeper_tid);
	return 0;
}
