/*
 * secrets [MILLISECONDS]: prints some words, and burns CPU time with them on its stack, in its
 * registers and behind its frame pointer: in its first thread, in another, in a child, in code that
 * it has made itself, and again after an exec.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef __clang__
#pragma GCC optimize("omit-frame-pointer")
#endif

#if defined(__x86_64__)
#define FRAME_POINTER "rbp"
/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
#define CALLER "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"
#elif defined(__i386__)
#define FRAME_POINTER "ebp"
/* sub $12, %esp; call *16(%esp); add $12, %esp; ret */
#define CALLER "\x83\xec\x0c\xff\x54\x24\x10\x83\xc4\x0c\xc3"
#else
#define FRAME_POINTER "x29"
/* str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret */
#define CALLER "\xfe\x0f\x1f\xf8\x00\x00\x3f\xd6\xfe\x07\x41\xf8\xc0\x03\x5f\xd6"
#endif

enum {
	SECRETS = 8
};

static uintptr_t secrets[SECRETS];
static long milliseconds;

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void hot(void)
{
	/* Each pair looks like a frame record, with a secret for its return address. */
	volatile uintptr_t records[2 * SECRETS];

	for (size_t i = 0; i < SECRETS; i++) {
		records[2 * i] = i + 1 < SECRETS ? (uintptr_t)&records[2 * i + 2] : 0;
		records[2 * i + 1] = secrets[i];
	}
	for (long end = cpu_ms() + milliseconds; cpu_ms() < end;) {
		for (size_t i = 0; i < 500000; i++) {
			uintptr_t one = secrets[i % SECRETS], other = secrets[(i + 3) % SECRETS];
			register volatile uintptr_t *frame __asm__(FRAME_POINTER) = records;

			__asm__ volatile("" : : "r"(frame), "r"(one), "r"(other));
		}
	}
}

static void *in_thread(void *unused)
{
	hot();
	return unused;
}

static void under_made_code(void)
{
	char *page = mmap(NULL, sizeof(CALLER), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	memcpy(page, CALLER, sizeof(CALLER));
	__builtin___clear_cache(page, page + sizeof(CALLER));
	if (mprotect(page, sizeof(CALLER), PROT_READ | PROT_EXEC))
		exit(1);
	((void (*)(void (*)(void)))page)(hot);
}

int main(int argc, char **argv)
{
	const double number = 2.718281828459045;
	pthread_t thread;

	milliseconds = argc > 1 ? atol(argv[1]) : 20;
	memcpy(&secrets[0], "hunter2!", sizeof(*secrets));
	memcpy(&secrets[1], "Zq#7w\0\0", sizeof(*secrets));
	memcpy(&secrets[2], "k9$\0\0\0\0", sizeof(*secrets));
	memcpy(&secrets[3], &number, sizeof(*secrets));
	secrets[4] = (uintptr_t)0x9e3779b9a54ff53a;
	secrets[5] = 918273;
	secrets[6] = (uintptr_t)malloc(40);
	secrets[7] = (uintptr_t)&milliseconds;
	for (size_t i = 0; i < SECRETS; i++)
		printf("%jx\n", (uintmax_t)secrets[i]);
	fflush(stdout);
	hot();
	if (argc > 2)
		return 0;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	under_made_code();
	if (fork())
		return wait(NULL) < 0;
	hot();
	return execl(argv[0], argv[0], argc > 1 ? argv[1] : "20", "last", NULL);
}
