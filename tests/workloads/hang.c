/* Never ends: take() waits for a lock, receive() for a pipe, and main() for a thread. */
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];
static volatile long sink;

__attribute__((noinline)) static void take(void)
{
	volatile char password[200] = "hunter2!hunter2!";

	sink += pthread_mutex_lock(&lock) + password[0];
}

__attribute__((noinline)) static void receive(void)
{
	char byte;

	sink += syscall(SYS_read, ends[0], &byte, 1, 0, 0, 0); /* The last is pushed. */
}

static void *locker(void *unused)
{
	take();
	return unused;
}

static void *reader(void *unused)
{
	receive();
	return unused;
}

int main(void)
{
	pthread_t thread;

	if (pipe(ends) || pthread_mutex_lock(&lock) ||
	    pthread_create(&thread, NULL, locker, NULL) ||
	    pthread_create(&thread, NULL, reader, NULL))
		return 1;
	puts("hanging");
	return fflush(stdout) || pthread_join(thread, NULL);
}
