/* Spends its time in count(), which is inlined into work(), which main() calls. */
static inline __attribute__((always_inline)) void count(void)
{
	for (volatile long i = 0; i < 200000000; i++)
		continue;
}

/* Its array gives it a frame, so that frame pointers do not skip main(). */
__attribute__((noinline)) int work(int size)
{
	volatile char bytes[size];

	bytes[0] = 0;
	count();
	return bytes[0];
}

int main(int argc, char **argv)
{
	(void)argv;
	return work(argc);
}
