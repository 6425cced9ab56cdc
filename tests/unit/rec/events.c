/* The event parser, as the inverse of prec_event_name() and on arbitrary text; and CPU maps. */
#include "libformat/record/names.h"
#include "recorder/event/parse.h"
#include "tests/unit/unit.h"

/* A machine with no PMUs and no tracepoints. */
#define EMPTY_SYSFS "/dev/null"

static uint64_t random_config(uint64_t *seed)
{
	switch (unit_random(seed) % 4) {
	case 0:
		return unit_random(seed);
	case 1:
		return unit_random(seed) & 0x10307; /* A cache event, perhaps an impossible one. */
	default:
		return unit_random(seed) % 13;
	}
}

static struct prec_attr random_attr(uint64_t *seed)
{
	uint64_t bits = unit_random(seed);
	struct prec_attr attr = {
		.type = unit_random(seed) % 8,
		.config = random_config(seed),
		.exclude_user = bits & 1,
		.exclude_kernel = bits & 2,
		.exclude_hv = bits & 4,
		.exclude_idle = bits & 8,
		.exclude_host = bits & 0x10,
		.exclude_guest = bits & 0x20,
		.pinned = bits & 0x40,
		.exclusive = bits & 0x80,
		.precise_ip = bits >> 8 & 3,
	};
	uint64_t *configs[] = { &attr.config1, &attr.config2, &attr.config3, &attr.config4 };

	for (size_t i = 0; i < PREC_COUNT_OF(configs); i++)
		*configs[i] = unit_random(seed) % 3 ? 0 : unit_random(seed);
	if (attr.type == PERF_TYPE_BREAKPOINT) {
		attr.config = unit_random(seed) % 4 ? 0 : attr.config;
		attr.bp_type = unit_random(seed) % 9;
		attr.bp_len = unit_random(seed) % 9;
	}
	return attr;
}

static bool same_attr(const struct prec_attr *a, const struct prec_attr *b)
{
	uint8_t left[PREC_ATTR_KNOWN_BYTES], right[PREC_ATTR_KNOWN_BYTES];

	prec_attr_encode(a, left, sizeof(left), false);
	prec_attr_encode(b, right, sizeof(right), false);
	return memcmp(left, right, sizeof(left)) == 0;
}

TEST_LOOP(parsing_an_attrs_name_gives_the_attr_back, 10)
{
	struct event_catalog catalog;
	struct prec_error err;
	uint64_t seed = _i;

	catalog_init(&catalog, EMPTY_SYSFS);
	for (int run = 0; run < 2000; run++) {
		struct prec_attr attr = random_attr(&seed);
		struct event_list list = { 0 };
		char name[PREC_EVENT_NAME_SIZE];

		prec_event_name(&attr, NULL, name, sizeof(name));
		if (events_parse(&catalog, name, &list, &err))
			ck_abort_msg("%s", err.cause);
		if (list.count != 1 || !same_attr(&attr, &list.items[0].attr))
			ck_abort_msg("%s is some other event", name);
		event_list_deinit(&list);
	}
	catalog_deinit(&catalog);
}
END_TEST

TEST_LOOP(any_text_gives_whole_groups_or_an_error, 10)
{
	static const char *const pieces[] = {
		"cycles", "cs",	     "faults",	",",	",",	  "{",	  "}",
		"/",	  ":",	     "u",	"S",	"p",	  "=",	  "'",
		"mem:",	  "uprobe:", "kprobe:", "0x10", "period", "name", "duration_time",
		" ",	  "*",	     "r1"
	};
	struct event_catalog catalog;
	uint64_t seed = _i;

	catalog_init(&catalog, EMPTY_SYSFS);
	for (int run = 0; run < 1000; run++) {
		struct event_list list = { 0 };
		struct prec_error err = { 0 };
		char text[256] = "";
		size_t length = 0;

		for (uint64_t count = unit_random(&seed) % 9; count; count--)
			length += snprintf(text + length, sizeof(text) - length, "%s",
					   pieces[unit_random(&seed) % PREC_COUNT_OF(pieces)]);
		if (events_parse(&catalog, text, &list, &err)) {
			ck_assert_msg(*err.cause, "no cause for '%s'", text);
		} else {
			ck_assert_uint_gt(list.count, 0);
			for (size_t i = 0; i < list.count; i++)
				ck_assert(list.items[i].leader == i ||
					  (i && list.items[i].leader == list.items[i - 1].leader));
		}
		event_list_deinit(&list);
	}
	catalog_deinit(&catalog);
}
END_TEST

TEST(a_sparse_cpu_map_keeps_numbers_and_indexes_apart)
{
	struct cpu_map map = { 0 }, other = { 0 };
	struct prec_error err;
	size_t index;

	ck_assert_int_eq(cpu_map_parse(&map, "8,0,2-3,2", &err), 0);
	ck_assert_uint_eq(map.count, 4);
	ck_assert(!cpu_map_find(&map, (struct cpu){ 1 }, NULL));
	ck_assert(cpu_map_find(&map, (struct cpu){ 8 }, &index));
	ck_assert_uint_eq(index, 3);

	ck_assert_int_eq(cpu_map_parse(&other, "1-8", &err), 0);
	cpu_map_intersect(&other, &map);
	ck_assert_uint_eq(other.count, 3);
	ck_assert(!cpu_map_equal(&map, &other));
	ck_assert_int_eq(cpu_map_add(&other, (struct cpu){ 0 }, &err), 0);
	ck_assert(cpu_map_equal(&map, &other));
	cpu_map_deinit(&map);
	cpu_map_deinit(&other);
}
END_TEST
