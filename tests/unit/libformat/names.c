/* Names from attrs, and base names. The way back is tested with the recorder's parser. */
#include "libformat/record/names.h"

#include <stdio.h>

#include "tests/unit/unit.h"

static const struct {
	const char *name, *pmu;
	struct prec_attr attr;
} named[] = {
	{ "cycles", NULL, { .exclude_guest = true } },
	{ "cycles:HG", NULL, { 0 } },
	{ "cycles:G", NULL, { .exclude_host = true } },
	{ "cycles:k", NULL, { .exclude_user = true, .exclude_hv = true } },
	{ "cycles:upp",
	  "cpu",
	  { .exclude_kernel = true, .exclude_hv = true, .exclude_guest = true, .precise_ip = 2 } },
	{ "page-faults", "software", { .type = 1, .config = 2, .exclude_guest = true } },
	{ "L1-dcache-load-misses", NULL, { .type = 3, .config = 0x10000, .exclude_guest = true } },
	{ "LLC-prefetches", NULL, { .type = 3, .config = 0x202, .exclude_guest = true } },
	{ "type3/config=0x104/", NULL, { .type = 3, .config = 0x104, .exclude_guest = true } },
	{ "r1a8", "cpu", { .type = 4, .config = 0x1a8, .exclude_guest = true } },
	{ "cpu_atom/instructions/",
	  "cpu_atom",
	  { .config = 10ull << 32 | 1, .exclude_guest = true } },
	{ "msr/config=0x4/", "msr", { .type = 9, .config = 4, .exclude_guest = true } },
	{ "mem:0x1000/8:w",
	  NULL,
	  { .type = 5, .bp_type = 2, .bp_addr = 0x1000, .bp_len = 8, .exclude_guest = true } },
};

TEST_LOOP(attrs_get_perfs_names, PREC_COUNT_OF(named))
{
	char name[PREC_EVENT_NAME_SIZE];

	prec_event_name(&named[_i].attr, named[_i].pmu, name, sizeof(name));
	ck_assert_str_eq(name, named[_i].name);
}
END_TEST

static const char *const bases[][2] = {
	{ "cycles", "cycles" },
	{ "cycles:Pu", "cycles" },
	{ "cpu_core/cycles/", "cycles" },
	{ "cpu_atom/cycles/Pu", "cycles" },
	{ "cpu_atom/cycles:ppp/", "cycles" },
	{ "cpu_core/cycles,period=1000/u", "cycles" },
	{ "cpu-clock/period=1000,call-graph=dwarf/u", "cpu-clock" },
	{ "cpu/event=0x3c,umask=1,period=5/k", "event=0x3c,umask=1" },
	{ "r1a8/config1=0x3/", "r1a8" },
	{ "sched:sched_switch", "sched:sched_switch" },
	{ "sched:sched_switch/period=2/:u", "sched:sched_switch" },
	{ "syscalls:sys_enter_write:u", "syscalls:sys_enter_write" },
	{ "mem:0x1000/8:w:u", "mem:0x1000/8:w" },
	{ "mem:0x1000/8:w/period=3/", "mem:0x1000/8:w" },
	{ "uprobe:/usr/bin/ls:main", "uprobe:/usr/bin/ls:main" },
	{ "uretprobe:/usr/bin/ls:main/period=2/u", "uretprobe:/usr/bin/ls:main" },
	{ "intel_pt//", "intel_pt" },
	{ "uprobe:/no/place", "uprobe:/no/place" },
	{ "", "" },
};

TEST_LOOP(base_names_have_no_pmu_or_modifiers, PREC_COUNT_OF(bases))
{
	char base[64];

	prec_event_base_name(bases[_i][0], base, sizeof(base));
	ck_assert_str_eq(base, bases[_i][1]);
}
END_TEST

/* Names come from recordings, so they can be anything. */
TEST_LOOP(a_base_name_is_never_longer_than_the_name, 8)
{
	static const char *const pieces[] = { "/",	 ":",	 ",",	   "=",	     "u",   "8",
					      "uprobe:", "mem:", "period", "cycles", "\xff" };
	uint64_t seed = _i;

	for (int run = 0; run < 2000; run++) {
		char name[128] = "", base[128];
		size_t size = 1 + unit_random(&seed) % sizeof(base), length = 0;

		for (uint64_t count = unit_random(&seed) % 12; count; count--)
			length += snprintf(name + length, sizeof(name) - length, "%s",
					   pieces[unit_random(&seed) % PREC_COUNT_OF(pieces)]);
		prec_event_base_name(name, base, size);
		if (strlen(base) > length || strlen(base) >= size)
			ck_abort_msg("'%s' gave '%s'", name, base);
	}
}
END_TEST
