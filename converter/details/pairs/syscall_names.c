/* The table lists calls by name. It is turned into one array for each architecture, once. */
#include "converter/details/pairs/syscall_names.h"

#include <pthread.h>

enum {
	MAX_NUMBER = 511,
	MAX_ERRNO = 4095,
};

static const struct {
	const char *name;
	int16_t numbers[ARCH_OTHER];
} calls[] = {
#define SYSCALL(name, ...) { #name, { __VA_ARGS__ } },
#include "converter/details/pairs/syscall_numbers.def"
#undef SYSCALL
};

static const char *names[ARCH_OTHER][MAX_NUMBER + 1];

static void index_by_number(void)
{
	for (size_t i = 0; i < PREC_COUNT_OF(calls); i++)
		for (size_t arch = 0; arch < ARCH_OTHER; arch++)
			if (calls[i].numbers[arch] >= 0 && calls[i].numbers[arch] <= MAX_NUMBER)
				names[arch][calls[i].numbers[arch]] = calls[i].name;
}

const char *syscall_name(enum detail_arch arch, int64_t number)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, index_by_number);
	if (arch == ARCH_OTHER || number < 0 || number > MAX_NUMBER)
		return NULL;
	return names[arch][number];
}

const char *syscall_error_name(enum detail_arch arch, int64_t result)
{
	if (arch == ARCH_OTHER || result >= 0 || result < -MAX_ERRNO)
		return NULL;

	/* A tracer sees these before the kernel restarts the call, or makes them EINTR. */
	switch (-result) {
	case 512:
		return "ERESTARTSYS";
	case 513:
		return "ERESTARTNOINTR";
	case 514:
		return "ERESTARTNOHAND";
	case 516:
		return "ERESTART_RESTARTBLOCK";
	default:
		/* The architectures in the table all number their errors alike. */
		return strerrorname_np((int)-result);
	}
}
