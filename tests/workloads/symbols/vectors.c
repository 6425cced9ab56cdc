/*
 * For arm64 with SVE: main -> scalable -> framed -> hot. The size of scalable's frame depends on
 * the length of a vector. A secret lies in that frame, in main's, and in a register of hot.
 */
#include <stdint.h>
#include <string.h>
#include <time.h>

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

#define APART __attribute__((noipa))

static volatile uint64_t sink;

APART static void hot(uint64_t secret)
{
	for (int i = 0; i < 1000000; i++)
		sink += secret;
}

APART static void framed(svuint64_t *vector)
{
	while (clock() < CLOCKS_PER_SEC / 8)
		hot(svmaxv(svptrue_b64(), *vector));
}

APART static void scalable(const char *secret)
{
	uint64_t word;

	memcpy(&word, secret, sizeof(word));
	svuint64_t vector = svdup_u64(word);

	framed(&vector);
}

int main(void)
{
	char secret[] = "hunter2!";

	scalable(secret);
	return 0;
}
#endif
