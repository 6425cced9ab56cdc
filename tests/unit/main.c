/* Runs every test that TEST() registered. */
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

/* Only a hang takes this long, even under a sanitizer or an emulator. */
enum {
	TIMEOUT_SECONDS = 600
};

static SRunner *runner;

void unit_register(const char *file, const TTest *const *test, int runs)
{
	/* Check keeps the name, and never frees it. */
	static const char *current_file, *name;
	static TCase *tests;

	if (!runner)
		runner = srunner_create(NULL);
	if (!current_file || strcmp(current_file, file) != 0) {
		const char *base = strrchr(file, '/') + 1;

		name = strndup(base, strlen(base) - strlen(".c"));
		Suite *suite = suite_create(name);

		current_file = file;
		tests = tcase_create(name);
		tcase_set_timeout(tests, TIMEOUT_SECONDS);
		suite_add_tcase(suite, tests);
		srunner_add_suite(runner, suite);
	}
	tcase_add_loop_test(tests, *test, 0, runs);
}

uint64_t unit_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

int main(void)
{
	srunner_run_all(runner, CK_ENV);
	return srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
}
