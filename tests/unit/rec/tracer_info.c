/* The words that describe a tracer, on written sysfs trees. */
#include "recorder/plan/tracer_info.h"
#include "libformat/cli/path.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdlib.h>

/* Each is "PATH TEXT", under the folder of PMUs. Intel PT's are those of a Skylake. */
static const char *const files[] = {
	"../../../devices/system/cpu/online 0-2",
	"intel_pt/type 6",
	"intel_pt/nr_addr_filters 2",
	"intel_pt/tsc_art_ratio 100:2",
	"intel_pt/max_nonturbo_ratio 12",
	"intel_pt/caps/event_trace 1",
	"intel_pt/format/cyc config:1",
	"intel_pt/format/mtc config:9",
	"intel_pt/format/tsc config:10",
	"intel_pt/format/noretcomp config:11",
	"intel_pt/format/mtc_period config:14-17",
	"intel_bts/type 7",
	"arm_spe_0/type 8",
	"cs_etm/type 9",
	"cs_etm/format/cycacc config:12",
	"cs_etm/format/contextid config:15",
	"cs_etm/format/timestamp config:28",
	"cs_etm/cpu0/mgmt/etmccer 0x31",
	"cs_etm/cpu0/mgmt/etmidr 0x32",
	"cs_etm/cpu1/trcidr/trcidr0 0x28000ea1",
	"cs_etm/cpu1/trcidr/trcidr1 0x41",
	"cs_etm/cpu1/trcidr/trcidr2 0x42",
	"cs_etm/cpu1/trcidr/trcidr8 0x48",
	"cs_etm/cpu1/mgmt/trcauthstatus 0xcc",
	"cs_etm/cpu1/mgmt/trcdevarch 0x47704a13",
	"cs_etm/cpu2/trcidr/trcidr0 0x28000ea1",
	"cs_etm/cpu2/mgmt/trcdevarch 0x47705a13",
};

#define TIME_ZERO 18446744041015200657u
#define TICKS 31, 1789569706, TIME_ZERO, 1

static const struct tick_conversion ticks = {
	.shift = 31, .mult = 1789569706, .zero = TIME_ZERO, .has_zero = 1
};

/* clang-format off */
static const struct {
	char *arguments[6];
	enum prec_tracer kind;
	size_t count;
	uint64_t words[32];
} cases[] = {
	/* What perf stored on that Skylake, and then the word for event tracing. */
	{ { "-a", "-e", "intel_pt//" }, PREC_TRACER_INTEL_PT, 18,
	  { 6, TICKS, 0x400, 0x800, 3, 0, 1, 0x200, 0x3c000, 100, 2, 0x2, 12, 0, 1 } },
	{ { "-S", "-e", "intel_pt//u" }, PREC_TRACER_INTEL_PT, 18,
	  { 6, TICKS, 0x400, 0x800, 2, 1, 1, 0x200, 0x3c000, 100, 2, 0x2, 12, 0, 1 } },
	/* "filter 0x10/0x20" fills two words, so its NUL takes a third. */
	{ { "--per-thread", "-e", "intel_pt//u", "--filter", "filter 16 / 32" }, PREC_TRACER_INTEL_PT, 21,
	  { 6, TICKS, 0x400, 0x800, 0, 0, 0, 0x200, 0x3c000, 100, 2, 0x2, 12,
	    16, 0x30207265746c6966, 0x303278302f303178, 0, 1 } },
	{ { "--per-thread", "-S", "-e", "intel_bts//" }, PREC_TRACER_INTEL_BTS, 6, { 7, TICKS, 1 } },
	{ { "-e", "arm_spe//" }, PREC_TRACER_ARM_SPE, 2, { 8, 1 } },
	{ { "-e", "cs_etm/cycacc,contextid/" }, PREC_TRACER_CORESIGHT, 31,
	  { 1, 9ull << 32 | 3, 0,
	    0x3030303030303030, 0, 4, 0x10009000, 0x10, 0x31, 0x32,
	    0x4040404040404040, 1, 7, 0x8890, 0x12, 0x28000ea1, 0x41, 0x42, 0x48, 0xcc,
	    0x5050505050505050, 2, 8, 0x8890, 0x14, 0x28000ea1, 0, 0, 0, 0, 0x47705a13 } },
};
/* clang-format on */

static void write_tree(const char *root)
{
	for (size_t i = 0; i < PREC_COUNT_OF(files); i++) {
		int length = (int)strcspn(files[i], " ");
		struct path_text path =
			path_printf("%s/bus/event_source/devices/%.*s", root, length, files[i]);

		path_make_folders(path.text);
		FILE *file = fopen(path.text, "w");

		ck_assert(file && fputs(files[i] + length + 1, file) >= 0 && fclose(file) == 0);
	}
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

TEST_LOOP(the_words_are_those_that_perf_reads, PREC_COUNT_OF(cases))
{
	char root[] = "/tmp/tracer-info-XXXXXX";
	char *argv[12] = { "rec", "--dry-run", "--sysfs", root };
	struct prec_error err = { 0 };
	struct prec_tracer_info info = { 0 };
	struct rec_options options;
	struct event_plan plan = { 0 };
	int argc = 4;

	ck_assert_ptr_nonnull(mkdtemp(root));
	write_tree(root);
	for (char *const *word = cases[_i].arguments; *word; word++)
		argv[argc++] = *word;
	bool failed = options_parse(&options, argc, argv, &err) ||
		      plan_init(&plan, &options, &err) ||
		      plan_describe_tracer(&plan, ticks, &info, &err);

	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	ck_assert_msg(!failed, "%s", err.cause);
	ck_assert_uint_eq(info.kind, cases[_i].kind);
	ck_assert_uint_eq(info.count, cases[_i].count);
	for (size_t i = 0; i < info.count; i++)
		ck_assert_uint_eq(info.words[i], cases[_i].words[i]);
	free(info.words);
	plan_deinit(&plan);
	options_deinit(&options);
}
END_TEST
