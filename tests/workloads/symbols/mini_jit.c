/*
 * mini_jit map|dump MODE: compiles x86-64 loops, and announces them in a map or a jitdump.
 *
 * reuse: runs `one`, then puts `two` at the same address and runs it three times as long.
 * grow: makes adjacent pages executable one at a time, and then runs `one`, in the first.
 * stay: runs `one` for each number of milliseconds in its input, with a line before and after.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t loop[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static FILE *out;
static int writes_dump;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void open_output(void)
{
	uint32_t header[10] = { 0x4A695444, 1, sizeof(header), 62, 0, getpid() };
	char path[64];

	snprintf(path, sizeof(path), writes_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	puts(path);
	fflush(stdout);
	out = fopen(path, "w+");
	if (!out)
		exit(1);
	if (!writes_dump)
		return;
	fwrite(header, sizeof(header), 1, out);
	if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) == MAP_FAILED)
		exit(1);
}

static void compile(uint8_t *page, const char *name)
{
	static uint64_t index;
	uint32_t head[] = { 0, 56 + strlen(name) + 1 + sizeof(loop) },
		 task[] = { getpid(), getpid() };
	uint64_t time = now(CLOCK_MONOTONIC);
	uint64_t place[] = { (uintptr_t)page, (uintptr_t)page, sizeof(loop), index++ };

	mprotect(page, PAGE, PROT_READ | PROT_WRITE);
	memcpy(page, loop, sizeof(loop));
	mprotect(page, PAGE, PROT_READ | PROT_EXEC);
	if (writes_dump) {
		fwrite(head, sizeof(head), 1, out);
		fwrite(&time, sizeof(time), 1, out);
		fwrite(task, sizeof(task), 1, out);
		fwrite(place, sizeof(place), 1, out);
		fwrite(name, strlen(name) + 1, 1, out);
		fwrite(loop, sizeof(loop), 1, out);
	} else {
		fprintf(out, "%lx %zx %s\n", (unsigned long)page, sizeof(loop), name);
	}
	fflush(out);
}

__attribute__((noinline)) static void run(void *code, uint64_t ms)
{
	uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		((void (*)(long))code)(1000000);
}

int main(int argc, char **argv)
{
	uint8_t *pages = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 3 || pages == MAP_FAILED)
		return 2;
	writes_dump = !strcmp(argv[1], "dump");
	open_output();
	compile(pages, "one");
	if (!strcmp(argv[2], "stay")) {
		for (char line[32]; !fflush(stdout) && fgets(line, sizeof(line), stdin);
		     puts("done"))
			run(pages, atol(line));
		return 0;
	}
	if (!strcmp(argv[2], "reuse")) {
		run(pages, 50);
		compile(pages, "two");
	} else {
		compile(pages + PAGE, "two");
		compile(pages + 2 * PAGE, "three");
	}
	run(pages, 150);
	return 0;
}
