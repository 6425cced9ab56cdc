#include "converter/traces/stream/itrace.h"

#include "libformat/base/clock.h"
#include "libformat/cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	/* As in perf. */
	MAX_STACK_DEPTH = 1024
};

static const struct letter {
	char letter;
	unsigned bit;
} letters[] = {
	{ 'i', ITRACE_INSTRUCTIONS },
	{ 'b', ITRACE_BRANCHES },
	{ 'c', ITRACE_CALLS },
	{ 'r', ITRACE_RETURNS },
	{ 'M', ITRACE_MEMORY },
	{ 'f', ITRACE_FIRST_LEVEL },
	{ 'm', ITRACE_LAST_LEVEL },
	{ 't', ITRACE_TLB },
	{ 'a', ITRACE_REMOTE },
	{ 'g', 0 },
	{ 'e', 0 },
};

static const struct unit {
	const char *suffix;
	enum itrace_unit unit;
	uint64_t factor;
} units[] = {
	{ "i", ITRACE_EVERY_INSTRUCTIONS, 1 },	{ "t", ITRACE_EVERY_TICKS, 1 },
	{ "ms", ITRACE_EVERY_NS, MILLISECOND }, { "us", ITRACE_EVERY_NS, MICROSECOND },
	{ "ns", ITRACE_EVERY_NS, 1 },
};

struct itrace_options itrace_defaults(void)
{
	return (struct itrace_options){ .letters = ITRACE_INSTRUCTIONS,
					.unit = ITRACE_EVERY_NS,
					.period = 100 * MICROSECOND };
}

/* False if it is too large. */
static bool take_number(const char **text, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(*text, &end, 10);
	*text = end;
	return !errno;
}

/* As in perf, a number without a unit is of nanoseconds. */
static int take_period(const char **text, struct itrace_options *options, struct prec_error *err)
{
	uint64_t number, factor = 1;
	bool fits = take_number(text, &number);

	options->unit = ITRACE_EVERY_NS;
	for (const struct unit *unit = units; unit < units + PREC_COUNT_OF(units); unit++) {
		if (prec_starts_with(*text, unit->suffix)) {
			*text += strlen(unit->suffix);
			options->unit = unit->unit;
			factor = unit->factor;
			break;
		}
	}
	if (!fits || number > INT64_MAX / factor)
		return refuse(err, "the period after 'i' is too long");
	options->has_period = true;
	options->period = number ? number * factor : 1;
	options->unit = number ? options->unit : ITRACE_EVERY_INSTRUCTIONS;
	return 0;
}

static int take_depth(const char **text, struct itrace_options *options, struct prec_error *err)
{
	uint64_t depth;

	if (!take_number(text, &depth) || !depth || depth > MAX_STACK_DEPTH)
		return refuse(err, "the depth after 'g' must be from 1 to %d", MAX_STACK_DEPTH);
	options->stack_depth = (unsigned)depth;
	return 0;
}

static int take_letter(const char **text, struct itrace_options *options, struct prec_error *err)
{
	const struct letter *row = letters;
	char letter = *(*text)++;

	while (row < letters + PREC_COUNT_OF(letters) && row->letter != letter)
		row++;
	if (row == letters + PREC_COUNT_OF(letters)) {
		(void)refuse(err, "nothing can be decoded for the letter '%c'",
			     isprint((unsigned char)letter) ? letter : '?');
		return advise(err, "the letters are i[N[i|t|ms|us|ns]], %s, g[N] and e",
			      itrace_spell(~(unsigned)ITRACE_INSTRUCTIONS).text);
	}
	options->letters |= row->bit;
	if (!isdigit((unsigned char)**text))
		return 0;
	if (letter == 'i')
		return take_period(text, options, err);
	return letter == 'g' ? take_depth(text, options, err)
			     : refuse(err, "the letter '%c' takes no number", letter);
}

int itrace_parse(const char *text, struct itrace_options *ret, struct prec_error *err)
{
	*ret = itrace_defaults();
	ret->is_asked = true;
	ret->letters = 0;
	while (text && *(text += strspn(text, ", ")))
		if (take_letter(&text, ret, err))
			return -1;
	if (!ret->letters)
		ret->letters = ITRACE_INSTRUCTIONS;
	return 0;
}

struct itrace_spelling itrace_spell(unsigned bits)
{
	struct itrace_spelling spelling = { "" };
	char *end = spelling.text;

	for (size_t i = 0; i < PREC_COUNT_OF(letters); i++)
		if (bits & letters[i].bit)
			end += sprintf(end, "%s%c", end > spelling.text ? ", " : "",
				       letters[i].letter);
	return spelling;
}
