/*
 * Ranks names, ignoring case: those that have the wanted one as a word, and then the rest by edit
 * distance, where a name that holds the wanted one ranks high.
 */
#include "tools/perfq/nearest.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "tools/perfq/render/text.h"

#define LONG_NAME_BYTES 48
#define EDIT_COST 16  /* Of one wrong character, against one spare character around a match. */
#define MAX_SPARE 24  /* So a name that holds the wanted one beats one with two typing errors. */
#define FAR_BEHIND 24 /* A name this much worse than the best one is only clutter. */
#define TIER (MAX_SPARE + FAR_BEHIND + 1) /* So only names of the best tier are shown. */

enum tier {
	TIER_WORD,	   /* add in Index::add */
	TIER_PART_OF_WORD, /* add in list_add */
	TIER_SPELLING,
};

/* The fewest edits that make @wanted a part of @name, or with @whole, all of it. */
static size_t edits(const char *wanted, const char *name, size_t whole)
{
	size_t row[NEAREST_NAME_BYTES + 1];
	size_t length = strnlen(wanted, NEAREST_NAME_BYTES), best = length;

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (size_t at = 0; at < NEAREST_NAME_BYTES && name[at]; at++) {
		size_t diagonal = row[0];

		row[0] += whole;
		for (size_t i = 1; i <= length; i++) {
			size_t differs = tolower((unsigned char)wanted[i - 1]) !=
					 tolower((unsigned char)name[at]);
			size_t cost = MIN(diagonal + differs, MIN(row[i], row[i - 1]) + 1);

			diagonal = row[i];
			row[i] = cost;
		}
		best = MIN(best, row[length]);
	}
	return whole ? row[length] : best;
}

/* The length of @name without the parameters that end it, which functions' names leave out. */
static size_t stem_length(const char *name)
{
	const char *at = strrchr(name, ')');
	size_t depth = 0;

	if (!at || strstr(at, "::"))
		return strlen(name);
	for (; at > name; at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at - name;
	}
	return strlen(name);
}

/* How far @name is if it has the first @length bytes of @wanted as a word; else SIZE_MAX. */
static size_t word_distance(const char *wanted, size_t length, const char *name)
{
	size_t best = SIZE_MAX, depth = 0;

	for (const char *at = name; *at && length > 0; at++) {
		unsigned char before = at > name ? at[-1] : 0;

		depth += before == '<';
		depth -= before == '>' && depth > 0;
		if (isalnum(before) || strncasecmp(at, wanted, length) != 0 ||
		    isalnum((unsigned char)at[length]))
			continue;
		size_t tier = before == '_' || at[length] == '_' ? TIER_PART_OF_WORD : TIER_WORD;
		/* A template argument is not what the function is called. */
		size_t spare = depth ? MAX_SPARE : MIN(strlen(name) - length, MAX_SPARE - 1);

		best = MIN(best, tier * TIER + spare);
	}
	return best;
}

static size_t distance(const char *wanted, const char *name)
{
	size_t as_word = word_distance(wanted, stem_length(wanted), name);

	if (as_word != SIZE_MAX)
		return as_word;
	return (size_t)TIER_SPELLING * TIER + edits(wanted, name, 0) * EDIT_COST +
	       MIN(edits(wanted, name, 1) * 2, MAX_SPARE);
}

static void rank(struct nearest *nearest, const char *name)
{
	size_t far = distance(nearest->wanted, name), place = nearest->count;

	for (size_t i = 0; i < nearest->count; i++)
		if (strcmp(nearest->best[i].name, name) == 0)
			return;
	while (place > 0 && far < nearest->best[place - 1].distance)
		place--;
	if (place == NEAREST_COUNT)
		return;
	nearest->count = MIN(nearest->count + 1, NEAREST_COUNT);
	for (size_t i = nearest->count - 1; i > place; i--)
		nearest->best[i] = nearest->best[i - 1];
	snprintf(nearest->best[place].name, NEAREST_NAME_BYTES, "%s", name);
	nearest->best[place].distance = far;
}

/* A long C++ name is ranked and shown as A<..>::f(..), which perfq takes as well. */
void nearest_offer(struct nearest *nearest, const char *name)
{
	char *brief = strlen(name) > LONG_NAME_BYTES ? strdup(name) : NULL;

	nearest->held |= strstr(name, nearest->wanted) != NULL;
	if (brief)
		text_collapse(brief);
	rank(nearest, brief ? brief : name);
	free(brief);
}

const char *nearest_text(struct nearest *nearest)
{
	char *end = nearest->text;
	size_t count = nearest->count;

	while (count > 1 &&
	       nearest->best[count - 1].distance > nearest->best[0].distance + FAR_BEHIND)
		count--;
	*end = '\0';
	if (count > 0)
		end = stpcpy(end, count == 1 ? "; the nearest is " : "; the nearest are ");
	for (size_t i = 0; i < count; i++) {
		end = stpcpy(end, i ? ", '" : "'");
		end = stpcpy(end, nearest->best[i].name);
		end = stpcpy(end, "'");
	}
	return nearest->text;
}
