/* What every Check suite shares: registration, and seeded random numbers for property tests. */
#pragma once

#include <check.h>
#include <stdint.h>

void unit_register(const char *file, const TTest *const *test, int runs);

/*
 * Define a test that runs @runs times, with `_i` counting from 0; a property test takes `_i` as
 * its seed. Each file is a suite: CK_RUN_SUITE=NAME runs the tests of NAME.c alone.
 */
#define TEST_LOOP(name, runs)                                          \
	static const TTest *name;                                      \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		unit_register(__FILE__, &(name), runs);                \
	}                                                              \
	START_TEST(name)

#define TEST(name) TEST_LOOP(name, 1)

/* The next of a fixed sequence (SplitMix64) that *state selects. */
uint64_t unit_random(uint64_t *state);
