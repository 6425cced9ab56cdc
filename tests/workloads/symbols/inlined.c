/* Spins in inner(), inlined into middle(), inlined into outer(), which main() calls. */
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(unsigned long i)
{
	sink += i * i; /* line: inner */
}

static inline __attribute__((always_inline)) void middle(unsigned long i)
{
	inner(i); /* line: middle */
	sink ^= i;
}

/* Both inlined, into outer(), and called through a pointer. */
static inline __attribute__((always_inline)) void both(void)
{
	sink -= 3;
}

__attribute__((noinline)) static void outer(void)
{
	for (unsigned long i = 0; i < 20000000; i++)
		middle(i); /* line: outer */
	both();
}

__attribute__((noinline)) void exported(void);

void exported(void)
{
	sink++;
}

int main(void)
{
	void (*volatile pointer)(void) = both;

	outer(); /* line: main */
	pointer();
	exported();
	return 0;
}
