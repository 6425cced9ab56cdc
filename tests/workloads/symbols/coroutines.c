/*
 * coroutines KIND: spins on a stack of its own, on x86-64. Its first function returns to the C
 * library ("ucontext"), to "null", to "junk" or to a "function"; or is called by a "trampoline"
 * without unwind rules; or is "jit" code. "hidden" is a call through such code on the same stack,
 * and "misled" one through code whose wrong rules take a function for its caller.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define STACK_BYTES (256 << 10)

static volatile unsigned long sink;

__attribute__((noinline)) static void hot(void)
{
	for (int i = 0; i < 2000000; i++)
		sink += i;
}

__attribute__((noinline)) static void first(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		hot();
	exit(0);
}

void trampoline(void (*function)(void));
void misled(void (*function)(void));
void finish(void);

__asm__(".text; .type trampoline, @function\n"
	"trampoline: push %rax; call *%rdi; ret; .size trampoline, . - trampoline\n"
	"misled: .cfi_startproc; push %rdi; call *%rdi; ret; .cfi_endproc");

__attribute__((noinline)) void finish(void)
{
	abort();
}

static void jump(void **top, void *back, void *code)
{
	*--top = back;
	__asm__ volatile("mov %0, %%rsp; xor %%ebp, %%ebp; jmp *%1" ::"a"(top), "c"(code),
			 "D"(first)
			 : "memory");
}

int main(int argc, char **argv)
{
	char *stack =
		mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void **top = (void **)(stack + STACK_BYTES / 2);
	const char *kind = argc > 1 ? argv[1] : "";
	static ucontext_t context;

	memset(stack, 0, STACK_BYTES);
	memcpy(code, (uint8_t[]){ 0x50, 0xff, 0xd7 }, 3); /* push %rax; call *%rdi */
	if (!strcmp(kind, "hidden"))
		trampoline(first);
	if (!strcmp(kind, "misled"))
		misled(first);
	if (!strcmp(kind, "null") || !strcmp(kind, "junk"))
		jump(top, *kind == 'j' ? (void *)0xdeaddeaddeaddead : NULL, first);
	if (!strcmp(kind, "function"))
		jump(top, finish, first);
	if (!strcmp(kind, "trampoline") || !strcmp(kind, "jit"))
		jump(top, NULL, *kind == 'j' ? (void *)code : (void *)trampoline);
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES / 2 };
	makecontext(&context, first, 0);
	return setcontext(&context);
}
