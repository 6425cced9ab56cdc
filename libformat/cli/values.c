#include "libformat/cli/values.h"

#include "libformat/base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Leaves room to add two amounts. */
#define MAX_AMOUNT 4e18L

static const struct keyword byte_units[] = {
	{ "B", 1 }, { "K", 1 << 10 }, { "M", 1 << 20 }, { "G", 1 << 30 }, { NULL, 0 },
};

static const struct keyword time_units[] = {
	{ "ns", 1 },	      { "us", 1000 },	      { "ms", MILLISECOND },   { "s", SECOND },
	{ "m", 60 * SECOND }, { "h", 3600 * SECOND }, { "d", 86400 * SECOND }, { NULL, 0 },
};

bool parse_keyword(const struct keyword *keywords, const char *name, uint64_t *ret)
{
	for (; keywords->name; keywords++) {
		if (strcasecmp(keywords->name, name) == 0) {
			*ret = keywords->value;
			return true;
		}
	}
	return false;
}

static bool is_hexadecimal(const char *text)
{
	return strncasecmp(text, "0x", 2) == 0;
}

bool parse_number(const char *text, uint64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*ret = strtoull(text, &end, is_hexadecimal(text) ? 16 : 10);
	return !errno && !*end;
}

int parse_in_range(const char *text, uint64_t low, uint64_t high, uint64_t *ret,
		   struct prec_error *err)
{
	if (!parse_number(text, ret) || *ret < low || *ret > high)
		return refuse(err, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
			      low, high);
	return 0;
}

/* A decimal number, perhaps with a fraction, times the unit after it, or else times @unit. */
static bool parse_amount(const char *text, const struct keyword *units, uint64_t unit,
			 uint64_t *ret)
{
	char *suffix;
	long double amount = strtold(text, &suffix);

	if (suffix == text || !strchr("0123456789.", *text) || is_hexadecimal(text) ||
	    (*suffix && !parse_keyword(units, suffix, &unit)) || amount * unit > MAX_AMOUNT)
		return false;
	*ret = (uint64_t)(amount * unit + 0.5L);
	return true;
}

int parse_size(const char *text, uint64_t unit, uint64_t *ret, struct prec_error *err)
{
	if (!parse_amount(text, byte_units, unit, ret) || !*ret)
		return refuse(err, "'%s' is not a size such as 512K, 64M or 2G", text);
	return 0;
}

bool parse_time(const char *text, uint64_t *ret_ns)
{
	return parse_amount(text, time_units, SECOND, ret_ns);
}

int parse_duration(const char *text, uint64_t *ret_ns, struct prec_error *err)
{
	if (!parse_time(text, ret_ns) || !*ret_ns)
		return refuse(err, "'%s' is not a time such as 2.5, 200ms, 30s, 5m or 1h", text);
	return 0;
}

int parse_choice(const char *text, const char *choices, struct prec_error *err)
{
	const char *choice = choices;

	for (int position = 0; *choice; position++) {
		size_t length = strcspn(choice, "|");

		if (strlen(text) == length && strncmp(text, choice, length) == 0)
			return position;
		choice += length + (choice[length] == '|');
	}
	return refuse(err, "'%s' is not one of %s", text, choices);
}

int parse_next_item(const char **list, char *item, size_t size, struct prec_error *err)
{
	size_t length = strcspn(*list, ",");

	if (length >= size)
		return refuse(err, "'%.20s...' is longer than %zu bytes", *list, size - 1);
	memcpy(item, *list, length);
	item[length] = '\0';
	*list = (*list)[length] ? *list + length + 1 : NULL;
	return 0;
}

/* A decimal integer, which may be negative. */
static bool take_integer(const char **text, int64_t *ret)
{
	char *end;

	if (!isdigit((unsigned char)(*text)[**text == '-']))
		return false;
	errno = 0;
	*ret = strtoll(*text, &end, 10);
	*text = end;
	return errno == 0;
}

bool parse_next_range(const char **list, int64_t *first, int64_t *last)
{
	if (!take_integer(list, first))
		return false;
	*last = *first;
	if (**list == '-') {
		++*list;
		if (!take_integer(list, last) || *last < *first)
			return false;
	}
	if (**list != ',')
		return **list == '\0';
	return *++*list != '\0';
}

struct size_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	struct size_text result;
	double value = (double)bytes / 1024;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < PREC_COUNT_OF(units); unit++)
		value /= 1024;
	snprintf(result.text, sizeof(result.text), "%.*f %s",
		 value == (double)(uint64_t)value ? 0 : 1, value, units[unit]);
	return result;
}

int parse_count(const char *text, unsigned most, unsigned *ret, struct prec_error *err)
{
	uint64_t count;

	if (parse_in_range(text, 1, most, &count, err))
		return -1;
	*ret = (unsigned)count;
	return 0;
}
