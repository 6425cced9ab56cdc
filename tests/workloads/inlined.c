/* Spends its time in count(), which is inlined into work(), which main() calls. */
void work(void);

static inline __attribute__((always_inline)) void count(void)
{
	for (volatile long i = 0; i < 200000000; i++)
		continue;
}

/* Asking for its frame gives it one, so that frame pointers do not skip main(). */
__attribute__((noinline)) void work(void)
{
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	count();
}

int main(void)
{
	work();
	return 0;
}
