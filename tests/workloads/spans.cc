// spans SCENE: calls that are hard to pair. Each scene prints what it came to, so that a test can
// tell that tracing has changed nothing.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <pthread.h>
#include <string>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
#define TRACED extern "C" KEPT

static volatile long sink;
static std::jmp_buf landing;
static ucontext_t outside, inside[2];

static inline __attribute__((always_inline)) void spin(long ms)
{
	for (clock_t end = clock() + ms * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (int i = 0; i < 20000; i++)
			sink = sink + 1;
}

TRACED void before()
{
	spin(10);
}

TRACED void after()
{
	spin(10);
}

TRACED int recurses(int depth)
{
	sink = depth ? recurses(depth - 1) : 0;
	return -depth;
}

TRACED int escapes(int i, bool by_jump)
{
	before();
	if (i % 2 && by_jump)
		std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
	if (i % 2)
		throw i;
	return i;
}

// after() lies deeper in the stack than escapes() did.
TRACED void deeper()
{
	volatile char room[512];

	after();
	room[0] = 0;
	sink = room[0];
}

TRACED int catches(int i, bool by_jump)
{
	try {
		if (!setjmp(landing)) // NOLINT(cert-err52-cpp)
			sink = escapes(i, by_jump);
	} catch (int) {
		sink = 0;
	}
	deeper();
	return i;
}

TRACED int delegate(int i)
{
	before();
	if (i < 0)
		throw i;
	return 2 * i;
}

TRACED int hands_on(int i)
{
	return delegate(i + 1);
}

// One place calls both, and only the second call returns.
static void call_in_turn()
{
	static int (*volatile const table[])(int) = { hands_on, delegate };

	for (volatile int i = 0; i < 2; i = i + 1) {
		try {
			sink = table[i](i ? 1 : -2);
		} catch (int) {
			sink = 0;
		}
	}
}

TRACED int is_odd(int n);

TRACED int is_even(int n)
{
	return n ? is_odd(n - 1) : 1;
}

TRACED int is_odd(int n)
{
	return n ? is_even(n - 1) : 0;
}

TRACED int jumps_away(int i)
{
	return usleep(i);
}

// Its loop begins with its first instruction.
TRACED void counts_down(volatile long *left)
{
	while (--*left) {
	}
}

TRACED void *leaves(void *how)
{
	before();
	if (how)
		pthread_exit(nullptr);
	return how;
}

TRACED int forks()
{
	int pid = fork();

	sink = pid;
	return pid ? 1 : 2;
}

TRACED int yields(int which)
{
	swapcontext(&inside[which], &outside);
	(which ? after : before)();
	return 10 + which;
}

TRACED int hangs()
{
	puts("hanging");
	fflush(stdout);
	sink = getchar();
	return 0;
}

namespace shop
{
struct Cart {
	KEPT int add(int count);
	KEPT long add(double share, signed char sign, unsigned long most);
	KEPT std::string label(short width);
};

int Cart::add(int count)
{
	return -count;
}

long Cart::add(double share, signed char sign, unsigned long most)
{
	return sign * (long)(share * (double)most);
}

std::string Cart::label(short width)
{
	return width ? "cart" : "";
}

namespace
{
template <typename Pair> KEPT long pick(Pair pair, int second)
{
	return second ? pair.second : pair.first;
}
}
}

static void take_turns()
{
	static char stacks[2][1 << 17];

	for (int which = 0; which < 2; which++) {
		getcontext(&inside[which]);
		inside[which].uc_stack = { stacks[which], 0, sizeof(stacks[which]) };
		inside[which].uc_link = &outside;
		makecontext(&inside[which], (void (*)())(void *)yields, 1, which);
	}
	for (int turn = 0; turn < 4; turn++) {
		swapcontext(&outside, &inside[turn % 2]);
		spin(5);
	}
}

int main(int argc, char **argv)
{
	std::string scene = argc > 1 ? argv[1] : "";
	volatile long left = 5, sum = 0;
	volatile int one = 1;
	pthread_t thread;
	shop::Cart cart;

	for (int i = 0; i < 6 && (scene == "throw" || scene == "longjmp"); i++)
		sum = sum + catches(i, scene == "longjmp");
	if (scene == "recursion")
		sum = recurses(299 + one);
	if (scene == "table")
		call_in_turn();
	if (scene == "mutual")
		sum = is_even(3 + one);
	if (scene == "tails") {
		sum = hands_on(3 + one) + delegate(one) + jumps_away(20000 * one);
		counts_down(&left);
	}
	for (long i = 0; i < 2 && scene == "threads"; i++) {
		pthread_create(&thread, nullptr, leaves, i ? &thread : nullptr);
		pthread_join(thread, nullptr);
	}
	if (scene == "fork" && forks() == 2)
		_exit(0);
	if (scene == "coroutines")
		take_turns();
	if (scene == "names")
		sum = cart.add(one) + cart.add(0.5 * one, (signed char)-one, 8UL * one) +
		      (long)cart.label((short)-one).size() + shop::pick(std::pair<long, long>(one, 9), -one);
	if (scene == "hang")
		hangs();
	wait(nullptr);
	printf("%ld\n", sum);
	return 0;
}
