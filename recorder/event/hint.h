/* Finding the name that a misspelt one was meant to be. */
#pragma once

#include <stddef.h>

struct prec_error;

/* Longer names get no hint. */
#define HINT_BYTES 256

struct spelling_hint {
	const char *typed;
	char nearest[HINT_BYTES]; /* Empty while nothing is near enough. */
	size_t distance;
};

void hint_init(struct spelling_hint *hint, const char *typed);
void hint_consider(struct spelling_hint *hint, const char *name);

/* Consider @name, but suggest it as @spelling. */
void hint_consider_as(struct spelling_hint *hint, const char *name, const char *spelling);

/* Give an error that is set the nearest name as its remedy. Returns -1. */
int hint_advise(const struct spelling_hint *hint, struct prec_error *err);
