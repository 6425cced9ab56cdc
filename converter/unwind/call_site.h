/* What the instructions before an address say about whether it called a given function. */
#pragma once

#include "converter/symbols/symbols.h"

/* In order of how much each speaks for it. */
enum call_evidence {
	CALL_NONE,	/* There is no call: it is no return address. */
	CALL_ELSEWHERE, /* It called another function. */
	CALL_POSSIBLE,	/* Through a pointer or a stub; or the code is not at hand. */
	CALL_CERTAIN,
};

/*
 * The best evidence of the calls that end at @caller, or up to @slack bytes before it. @callee is
 * NULL outside every module. Takes the store's lock.
 */
int call_site_judge(const struct sym_location *caller, size_t slack,
		    const struct sym_function *callee, enum call_evidence *ret,
		    struct prec_error *err);
