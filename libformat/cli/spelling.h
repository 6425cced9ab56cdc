/* How far a word that someone typed is from a name, for suggesting what was meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	SPELLING_MAX_BYTES = 255 /* Longer texts are compared by their start. */
};

/*
 * The fewest edits that turn @typed into @name, or with @any_part into some part of it. Insertions,
 * deletions, replacements and swaps of neighbours cost one each. Case is free.
 */
size_t edit_distance(const char *typed, const char *name, bool any_part);
