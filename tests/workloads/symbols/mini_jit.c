/*
 * mini_jit map|dump MODE: compiles x86-64 loops, and announces them in a map or a jitdump.
 *
 * reuse: runs `one`, then puts `two` at the same address and runs it three times as long.
 * grow: makes adjacent pages executable one at a time, and then runs `one`, in the first.
 * bare: runs `one`, and then `two` at the same address; that has no frame pointer, but unwind
 * rules. stay: runs `one` for each number of milliseconds in its input, with a line before and
 * after.
 *
 * In place of a mode, steps: put:NAME compiles to one address without writing, flush writes,
 * run:NAME runs the code under that thread name, rest sleeps, fork starts a child that runs the
 * code for as long as three rests, and wait waits for it. The form `ticks` is a jitdump with the
 * CPU's clock.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define REST_MS 300

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t loop[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

/* sub $24, %rsp; 1: dec %rdi; jnz 1b; add $24, %rsp; ret */
static const uint8_t bare_loop[] = { 0x48, 0x83, 0xec, 24,   0x48, 0xff, 0xcf,
				     0x75, 0xfb, 0x48, 0x83, 0xc4, 24,	 0xc3 };

/* Its .eh_frame, as if that began 16 bytes after the code does. */
static const struct {
	uint32_t cie_size, cie_id;
	uint8_t cie[16];
	uint32_t fde_size, cie_distance;
	int32_t code_distance, code_size;
	uint8_t rules[8];
} bare_rules = {
	.cie_size = 20,
	.cie = { 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1 },
	.fde_size = 20,
	.cie_distance = 28,
	.code_distance = -(16 + 32),
	.code_size = sizeof(bare_loop),
	.rules = { 0, 0x44, 0x0e, 32, 0x49, 0x0e, 8 },
};

static FILE *out;
static int writes_dump, has_ticks, holds_back;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void open_output(void)
{
	uint32_t header[10] = { 0x4A695444, 1, sizeof(header), 62, 0, getpid(), 0, 0, has_ticks };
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

static void announce_rules(void)
{
	uint32_t head[] = { 4, 40 + sizeof(bare_rules) };
	uint64_t time_and_sizes[] = { now(CLOCK_MONOTONIC), sizeof(bare_rules), 0, 0 };

	fwrite(head, sizeof(head), 1, out);
	fwrite(time_and_sizes, sizeof(time_and_sizes), 1, out);
	fwrite(&bare_rules, sizeof(bare_rules), 1, out);
}

static void emit(uint8_t *page, const char *name, const uint8_t *code, size_t size)
{
	static uint64_t index;
	uint32_t head[] = { 0, 56 + strlen(name) + 1 + size }, task[] = { getpid(), getpid() };
	uint64_t time = has_ticks ? __builtin_ia32_rdtsc() : now(CLOCK_MONOTONIC);
	uint64_t place[] = { (uintptr_t)page, (uintptr_t)page, size, index++ };

	mprotect(page, PAGE, PROT_READ | PROT_WRITE);
	memcpy(page, code, size);
	mprotect(page, PAGE, PROT_READ | PROT_EXEC);
	if (writes_dump) {
		fwrite(head, sizeof(head), 1, out);
		fwrite(&time, sizeof(time), 1, out);
		fwrite(task, sizeof(task), 1, out);
		fwrite(place, sizeof(place), 1, out);
		fwrite(name, strlen(name) + 1, 1, out);
		fwrite(code, size, 1, out);
	} else {
		fprintf(out, "%lx %zx %s\n", (unsigned long)page, size, name);
	}
	if (!holds_back)
		fflush(out);
}

static void compile(uint8_t *page, const char *name)
{
	emit(page, name, loop, sizeof(loop));
}

__attribute__((noinline)) static void run(void *code, uint64_t ms)
{
	uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		((void (*)(long))code)(1000000);
}

static void take_step(uint8_t *page, const char *step)
{
	if (!strncmp(step, "put:", 4)) {
		compile(page, step + 4);
	} else if (!strncmp(step, "run:", 4)) {
		prctl(PR_SET_NAME, step + 4);
		run(page, 80);
	} else if (!strcmp(step, "flush")) {
		fflush(out);
	} else if (!strcmp(step, "wait")) {
		wait(NULL);
	} else if (!strcmp(step, "rest")) {
		usleep(REST_MS * 1000);
	} else if (!fork()) {
		prctl(PR_SET_NAME, "child");
		run(page, 3 * REST_MS);
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	uint8_t *pages = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc < 3 || pages == MAP_FAILED)
		return 2;
	writes_dump = strcmp(argv[1], "map") != 0;
	has_ticks = !strcmp(argv[1], "ticks");
	holds_back = argc > 3;
	open_output();
	for (int i = 2; holds_back && i < argc; i++)
		take_step(pages, argv[i]);
	if (holds_back)
		return 0;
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
	} else if (!strcmp(argv[2], "bare")) {
		run(pages, 50);
		if (writes_dump)
			announce_rules();
		emit(pages, "two", bare_loop, sizeof(bare_loop));
	} else {
		compile(pages + PAGE, "two");
		compile(pages + 2 * PAGE, "three");
	}
	run(pages, 150);
	return 0;
}
