/* What a futex is for. The kernel does not know, so the stack and the arguments must tell. */
#pragma once

#include "converter/details/context/context.h"

struct lock_kind {
	const char *name;
	bool is_contention; /* Another thread was in the way, as opposed to there being no work. */
};

enum {
	FUTEX_OP_WAIT = 0,
	FUTEX_OP_LOCK_PI = 6,
	FUTEX_OP_WAIT_BITSET = 9,
	FUTEX_OP_WAIT_REQUEUE_PI = 11,
	FUTEX_OP_LOCK_PI2 = 13,
	FUTEX_OP_MASK = 127,
	FUTEX_OP_IS_PRIVATE = 128,
};

/*
 * For a wait of the sample in hand, whose futex had @value. *@known is what an earlier stack showed
 * for that futex, or NULL. It serves if this one shows nothing, and is replaced otherwise.
 */
const struct lock_kind *lock_kind_of(const struct conversion *c, uint32_t stack, uint32_t op,
				     uint32_t value, const struct lock_kind **known);
