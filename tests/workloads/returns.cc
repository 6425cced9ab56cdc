// Functions that the kernel's return probe would miscount or kill. Each is called 100 times, and
// what is printed is each one's name and how often it came back.
#include <csetjmp>
#include <cstdio>
#include <ucontext.h>

#define PROBED extern "C" __attribute__((noinline, used))

static volatile int sink;
static std::jmp_buf landing;
static ucontext_t outside, inside;

PROBED int throws(int i)
{
	if (i % 10 == 9)
		throw i;
	return sink + i;
}

PROBED int jumps_out(int i)
{
	if (i % 4 == 0)
		std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
	return sink + i;
}

// The kernel follows 64 calls deep.
PROBED int recurses(int depth)
{
	if (depth)
		sink = recurses(depth - 1);
	return sink;
}

PROBED int yields(int i)
{
	swapcontext(&inside, &outside);
	return sink + i;
}

PROBED int callee(int i)
{
	return sink + i;
}

PROBED int calls_last(int i)
{
	if (i % 2)
		return sink + 1000;
	sink = 0;
	return callee(i);
}

PROBED int switches(int i)
{
	switch (i % 7) {
	case 0:
		return sink + 3;
	case 1:
		return sink * 5;
	case 2:
		return sink ^ i;
	case 3:
		return sink - i;
	case 4:
		return sink << 2;
	case 5:
		return sink | i;
	default:
		return sink;
	}
}

static void coroutine()
{
	for (int i = 0; i < 100; i++)
		sink = yields(i);
}

static int came_back(int (*function)(int))
{
	static int i, count;

	for (i = count = 0; i < 100; i++) {
		try {
			if (setjmp(landing)) // NOLINT(cert-err52-cpp)
				continue;
			function(i);
			count++;
		} catch (int) {
			sink = 0;
		}
	}
	return count;
}

int main()
{
	static char stack[1 << 16];
	volatile int depth = 99;

	getcontext(&inside);
	inside.uc_stack = { stack, 0, sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, coroutine, 0);
	for (int i = 0; i <= 100; i++)
		swapcontext(&outside, &inside);
	sink = recurses(depth);
	std::printf("yields 100\nrecurses 100\nthrows %d\n", came_back(throws));
	std::printf("jumps_out %d\nswitches %d\n", came_back(jumps_out), came_back(switches));
	std::printf("calls_last %d\n", came_back(calls_last));
}
