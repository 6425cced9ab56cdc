/*
 * puppet [STEP...]: does known amounts of work, so that a test can expect exact numbers. It takes
 * its steps from its arguments or, with none, from standard input, and then prints a line after
 * each, so that a test decides what happens when.
 *
 *   touch=N    N page faults in touch(), at rising addresses
 *   write=N    N write() calls, whose lengths count up from 0
 *   call=N     N calls of probed(), whose argument counts up from 0, from varying depths
 *   spin=MS    that much CPU time in hot()
 *   syscall=MS that much CPU time, mostly in the kernel
 *   workers=N  start N threads that wait for "work"
 *   work=N     each worker takes N page faults in touch()
 *   churn=1    from now on, start a short-lived thread every millisecond
 *   fork=N     N children, one after another, that each take a page fault in touch()
 *   cpu=N      move to that CPU
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_WORKERS 1024

static volatile unsigned long sink;
static sem_t go[MAX_WORKERS], done;
static long worker_count, faults_each;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Aligned, so that it lies in one page and never faults on its own code. */
__attribute__((noinline, aligned(64))) static void touch(volatile char *pages, long count,
							 long page_size)
{
	for (long i = 0; i < count; i++)
		pages[i * page_size] = 1;
}

static void fault(long count)
{
	long page_size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, count * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(pages != MAP_FAILED, "mmap");
	madvise(pages, count * page_size, MADV_NOHUGEPAGE);
	touch(pages, count, page_size);
	madvise(pages, count * page_size, MADV_DONTNEED);
}

static void write_lengths(long count)
{
	int fd = open("/dev/null", O_WRONLY);

	for (long i = 0; i < count; i++)
		check(write(fd, (const void *)go, i) == i, "write");
	close(fd);
}

void probed(long number);
__attribute__((noinline)) void probed(long number)
{
	sink += number;
}

__attribute__((noinline)) static void descend(long depth, long number)
{
	if (depth)
		descend(depth - 1, number);
	else
		probed(number);
	sink++;
}

static void call(long count)
{
	for (long i = 0; i < count; i++)
		descend(i % 23, i);
}

__attribute__((noinline)) static void hot(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		for (unsigned long i = 0; i < 1000000; i++)
			sink += i;
}

static void enter_kernel(long ms)
{
	static char zeros[1 << 16];
	int fd = open("/dev/zero", O_RDONLY);

	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		check(read(fd, zeros, sizeof(zeros)) > 0, "read");
	close(fd);
}

static void *worker(void *turn)
{
	for (;;) {
		sem_post(&done);
		sem_wait(turn);
		fault(faults_each);
	}
	return NULL;
}

static void start_workers(long count)
{
	for (; count && worker_count < MAX_WORKERS; count--) {
		pthread_t thread;

		sem_init(&go[worker_count], 0, 0);
		check(!pthread_create(&thread, NULL, worker, &go[worker_count++]), "thread");
		sem_wait(&done);
	}
}

static void work(long count)
{
	faults_each = count;
	for (long i = 0; i < worker_count; i++)
		sem_post(&go[i]);
	for (long i = 0; i < worker_count; i++)
		sem_wait(&done);
}

static void *live_briefly(void *unused)
{
	usleep(1000);
	return unused;
}

static void *churn(void *unused)
{
	for (pthread_t thread; !pthread_create(&thread, NULL, live_briefly, NULL); usleep(1000))
		pthread_detach(thread);
	return unused;
}

static void start_churn(long unused)
{
	pthread_t thread;

	(void)unused;
	check(!pthread_create(&thread, NULL, churn, NULL), "thread");
}

static void fork_children(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		check(child >= 0, "fork");
		if (!child) {
			fault(1);
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static void move_to_cpu(long number)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(number, &set);
	check(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

static void step(const char *text)
{
	static const struct {
		const char *prefix;
		void (*run)(long);
	} steps[] = {
		{ "touch=", fault },
		{ "write=", write_lengths },
		{ "call=", call },
		{ "spin=", hot },
		{ "syscall=", enter_kernel },
		{ "workers=", start_workers },
		{ "work=", work },
		{ "churn=", start_churn },
		{ "fork=", fork_children },
		{ "cpu=", move_to_cpu },
	};

	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
		size_t length = strlen(steps[i].prefix);

		if (!strncmp(text, steps[i].prefix, length)) {
			steps[i].run(atol(text + length));
			return;
		}
	}
	fprintf(stderr, "puppet: unknown step %s\n", text);
	exit(2);
}

int main(int argc, char **argv)
{
	char line[64];

	sem_init(&done, 0, 0);
	for (int i = 1; i < argc; i++)
		step(argv[i]);
	if (argc > 1)
		return 0;
	for (;;) {
		printf("%d\n", getpid());
		fflush(stdout);
		if (!fgets(line, sizeof(line), stdin))
			return 0;
		step(line);
	}
}
