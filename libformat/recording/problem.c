#include "libformat/recording/problem.h"

#include <string.h>

bool prec_problem_is(const struct prec_problem *problem, enum prec_problem_traits trait)
{
	static const struct {
		const char *name;
		unsigned traits;
	} kinds[] = {
#define KIND(name, traits) { #name, traits },
#include "libformat/recording/problem_kinds.def"
	};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (!strcmp(problem->kind, kinds[i].name))
			return kinds[i].traits & trait;
	return false;
}
