/* Writes what a sample in leaf() would hold: x0 to x30, sp and pc, and then the stack. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static uint64_t registers[33];
static char stack[8192];
static size_t stack_size;
static const char *stack_end;

NOINLINE static void leaf(void)
{
	const volatile char *sp = stack_end;

#ifdef __aarch64__
	__asm__ volatile(".irp n,19,20,21,22,23,24,25,26,27,28,29,30\n"
			 "str x\\n, [%1, 8 * \\n]\n"
			 ".endr\n"
			 "adr %0, .\n"
			 "str %0, [%1, 8 * 32]\n"
			 "mov %0, sp\n"
			 "str %0, [%1, 8 * 31]\n"
			 : "=&r"(sp)
			 : "r"(registers)
			 : "memory");
#endif
	for (; stack_size < sizeof(stack) && sp + stack_size < stack_end; stack_size++)
		stack[stack_size] = sp[stack_size];
}

NOINLINE static int compare(const void *a, const void *b)
{
	leaf();
	return *(const char *)a - *(const char *)b;
}

NOINLINE static void sort(void)
{
	char items[] = { 2, 1 };

	qsort(items, sizeof(items), 1, compare);
}

int main(int argc, char **argv)
{
	stack_end = (const char *)(argv + argc);
	sort();
	fwrite(registers, sizeof(registers), 1, stdout);
	fwrite(stack, stack_size, 1, stdout);
	return 0;
}
