/*
 * Every way in which control passes from one function to another, in few instructions, for
 * stepper.c. Each of the functions that main() calls ends by calling leaf(), where a test can see
 * whether the stack is right again.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))
/* Keeps the call before it from becoming a jump. */
#define STAY() asm volatile("")

static volatile int sink;
static jmp_buf landing;
static sigjmp_buf after_fault;
static ucontext_t home, away;

FUNCTION void leaf()
{
	for (int i = 0; i < 5; i++)
		sink = i;
}

FUNCTION void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	leaf();
	STAY();
}

FUNCTION int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

FUNCTION void sort()
{
	int numbers[] = { 5, 3, 8, 1, 9, 2, 7 };

	qsort(numbers, 7, sizeof(int), compare);
	sink = (int)time(nullptr);
	leaf();
	STAY();
}

FUNCTION void hand_on()
{
	sink = 1;
	leaf();
}

FUNCTION void pong(int left);

FUNCTION void ping(int left)
{
	left ? pong(left - 1) : leaf();
}

FUNCTION void pong(int left)
{
	ping(left);
}

FUNCTION void leap(int depth)
{
	if (depth == 3 && setjmp(landing)) {
		leaf();
	} else if (depth > 0) {
		leap(depth - 1);
	} else if (!depth) {
		longjmp(landing, 1);
	}
	STAY();
}

FUNCTION void thrower(int depth)
{
	struct guard {
		~guard()
		{
			leaf();
		}
	} guard;

	if (!depth)
		throw 1;
	if (depth > 0)
		thrower(depth - 1);
}

FUNCTION void catcher()
{
	try {
		thrower(1);
	} catch (int) {
		leaf();
	}
	STAY();
}

FUNCTION void handler(int number)
{
	leaf();
	if (number == SIGILL)
		siglongjmp(after_fault, 1);
}

FUNCTION void signals()
{
	signal(SIGUSR1, handler);
	signal(SIGILL, handler);
	raise(SIGUSR1);
	if (!sigsetjmp(after_fault, 1))
		__builtin_trap();
	leaf();
	STAY();
}

#if defined(__x86_64__) && !defined(__clang__)
__attribute__((indirect_branch("thunk"), function_return("thunk")))
#endif
static void __attribute__((noipa)) guarded(void (*function)())
{
#ifdef __x86_64__
	asm volatile("call 1f; 1: pop %%rax" ::: "rax", "memory");
#endif
	function();
	leaf();
	STAY();
}

FUNCTION void coroutine()
{
	leaf();
	swapcontext(&away, &home);
	STAY();
}

FUNCTION void switch_stacks()
{
	static char stack[1 << 16];

	getcontext(&away);
	away.uc_stack = { stack, 0, sizeof(stack) };
	makecontext(&away, coroutine, 0);
	swapcontext(&home, &away);
	leaf();
	STAY();
}

FUNCTION void *worker(void *)
{
	for (int i = 0; i < 20; i++)
		recurse(4);
	return nullptr;
}

int main()
{
	pthread_t thread;

	recurse(80);
	sort();
	hand_on();
	ping(30);
	leap(5);
	catcher();
	signals();
	guarded(leaf);
	pthread_create(&thread, nullptr, worker, nullptr);
	worker(nullptr);
	pthread_join(thread, nullptr);
	if (!fork()) {
		switch_stacks();
		_exit(0);
	}
	wait(nullptr);
	return 0;
}
