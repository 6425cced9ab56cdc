/*
 * Feature sections. One table says which become definitions, and which are attached as they stand
 * so that an export can restore them. One that is malformed is a problem, never a failure.
 */
#include "libformat/base/text.h"
#include "libformat/perfdata/survey.h"

#include <stdio.h>

struct feature_kind {
	const char *name;
	const char *fact; /* It is one string, and this fact. */
	int (*read)(struct prec_pd_survey *s, struct prec_cursor *c);
	bool attached;
};

static int read_version(struct prec_pd_survey *s, struct prec_cursor *c)
{
	const char *version = prec_pd_string(c);
	const char *end = strstr(version, PREC_PD_EXPORT_OF);
	const char *hex = end ? end + strlen(PREC_PD_EXPORT_OF) : "";
	int length = (int)(end ? (size_t)(end - version) : strlen(version));
	char text[128];

	s->is_export = strlen(hex) == 2 * sizeof(s->recording->uuid);
	for (size_t i = 0; s->is_export && i < PREC_UUID_BYTES; i++)
		s->recording->uuid[i] = prec_hex_byte(hex + 2 * i);
	snprintf(text, sizeof(text), "perf %.*s", length, version);
	return prec_pd_fact(s, PREC_FACT_RECORDER, length ? text : "");
}

static int read_cpu_count(struct prec_pd_survey *s, struct prec_cursor *c)
{
	prec_cursor_take(c, 4); /* Available. */
	uint32_t online = prec_cursor_u32(c);

	return online ? prec_pd_number_fact(s, PREC_FACT_CPU_COUNT, online) : 0;
}

static int read_memory(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint64_t kib = prec_cursor_u64(c);

	return kib ? prec_pd_number_fact(s, PREC_FACT_MEMORY_KIB, kib) : 0;
}

static int read_command(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_cursor start = *c;
	struct prec_buf line = { 0 };
	uint32_t count = prec_cursor_u32(c);

	for (uint32_t i = 0; i < count && !c->failed; i++)
		prec_text_shell_word(&line, prec_pd_string(c));
	/* hiperf stores the whole line as one string. */
	if (c->failed) {
		*c = start;
		line.size = 0;
		prec_buf_text(&line, prec_pd_string(c));
	}
	if (line.size >= PREC_MAX_TEXT_BYTES)
		line.size = PREC_MAX_TEXT_BYTES - 1;
	const char *text = prec_buf_cstr(&line);
	int result = text ? prec_pd_fact(s, PREC_FACT_COMMAND, text) : prec_fail_memory(s->err);

	prec_buf_free(&line);
	return result;
}

static int read_clock(struct prec_pd_survey *s, struct prec_cursor *c)
{
	c->failed |= prec_cursor_u32(c) != 1;
	uint32_t clock = prec_cursor_u32(c);
	uint64_t wall_ns = prec_cursor_u64(c);
	uint64_t clock_ns = prec_cursor_u64(c);

	/* `perf stat record` leaves the section blank. */
	if (c->failed || !wall_ns)
		return 0;
	if (prec_pd_number_fact(s, PREC_FACT_CLOCK_ID, clock) ||
	    prec_pd_number_fact(s, PREC_FACT_WALL_NS, wall_ns))
		return -1;
	return prec_pd_number_fact(s, PREC_FACT_CLOCK_NS, clock_ns);
}

static int read_dir_format(struct prec_pd_survey *s, struct prec_cursor *c)
{
	(void)c;
	if (s->is_directory)
		return 0;
	return prec_recording_flaw(
		s->recording, s->err, PREC_TRUNCATED,
		"this is only the first file of a `perf record --threads` "
		"directory, and the samples are in the others; name the directory");
}

static const struct feature_kind kinds[PREC_PD_FEATURE_COUNT] = {
	[PREC_PD_TRACING_DATA] = { "TRACING_DATA", .read = prec_pd_tracing_data, .attached = true },
	[PREC_PD_BUILD_ID] = { "BUILD_ID", .read = prec_pd_build_ids },
	[PREC_PD_HOSTNAME] = { "HOSTNAME", .fact = PREC_FACT_HOSTNAME },
	[PREC_PD_OSRELEASE] = { "OSRELEASE", .fact = PREC_FACT_KERNEL },
	[PREC_PD_VERSION] = { "VERSION", .read = read_version },
	[PREC_PD_ARCH] = { "ARCH", .fact = PREC_FACT_ARCH },
	[PREC_PD_NRCPUS] = { "NRCPUS", .read = read_cpu_count, .attached = true },
	[PREC_PD_CPUDESC] = { "CPUDESC", .fact = PREC_FACT_CPU_MODEL },
	[PREC_PD_CPUID] = { "CPUID", .fact = PREC_FACT_CPU_ID },
	[PREC_PD_TOTAL_MEM] = { "TOTAL_MEM", .read = read_memory },
	[PREC_PD_CMDLINE] = { "CMDLINE", .read = read_command },
	[PREC_PD_EVENT_DESC] = { "EVENT_DESC", .read = prec_pd_event_desc },
	[PREC_PD_CPU_TOPOLOGY] = { "CPU_TOPOLOGY", .attached = true },
	[PREC_PD_NUMA_TOPOLOGY] = { "NUMA_TOPOLOGY", .attached = true },
	[PREC_PD_BRANCH_STACK] = { .name = "BRANCH_STACK" },
	[PREC_PD_PMU_MAPPINGS] = { "PMU_MAPPINGS", .read = prec_pd_pmu_mappings, .attached = true },
	[PREC_PD_GROUP_DESC] = { "GROUP_DESC", .read = prec_pd_group_desc },
	[PREC_PD_AUXTRACE] = { .name = "AUXTRACE" },
	[PREC_PD_STAT] = { .name = "STAT" },
	[PREC_PD_CACHE] = { "CACHE", .attached = true },
	[PREC_PD_SAMPLE_TIME] = { .name = "SAMPLE_TIME" },
	[PREC_PD_MEM_TOPOLOGY] = { "MEM_TOPOLOGY", .attached = true },
	[PREC_PD_CLOCKID] = { "CLOCKID", .attached = true },
	[PREC_PD_DIR_FORMAT] = { "DIR_FORMAT", .read = read_dir_format },
	[PREC_PD_BPF_PROG_INFO] = { "BPF_PROG_INFO", .attached = true },
	[PREC_PD_BPF_BTF] = { "BPF_BTF", .attached = true },
	[PREC_PD_COMPRESSED] = { .name = "COMPRESSED" },
	[PREC_PD_CPU_PMU_CAPS] = { "CPU_PMU_CAPS", .attached = true },
	[PREC_PD_CLOCK_DATA] = { "CLOCK_DATA", .read = read_clock },
	[PREC_PD_HYBRID_TOPOLOGY] = { "HYBRID_TOPOLOGY", .attached = true },
	[PREC_PD_PMU_CAPS] = { "PMU_CAPS", .attached = true },
	[PREC_PD_CPU_DOMAIN_INFO] = { "CPU_DOMAIN_INFO", .attached = true },
	[PREC_PD_E_MACHINE] = { "E_MACHINE", .attached = true },
	[PREC_PD_CLN_SIZE] = { "CLN_SIZE", .attached = true },
	[PREC_PD_MEMORY_RANGES] = { "MEMORY_RANGES", .attached = true },
	[PREC_PD_BOOT_ID] = { "BOOT_ID", .fact = PREC_FACT_BOOT_ID, .attached = true },
	[PREC_PD_SIMPLEPERF_FILE] = { "FILE", .read = prec_pd_simpleperf_files },
	[PREC_PD_SIMPLEPERF_META_INFO] = { "META_INFO", .read = prec_pd_simpleperf_meta_info },
	[PREC_PD_SIMPLEPERF_FILE2] = { "FILE2", .read = prec_pd_simpleperf_files2 },
	[PREC_PD_SIMPLEPERF_INIT_MAP] = { .name = "INIT_MAP" },
	[PREC_PD_HIPERF_SYMBOLS] = { "FILES_SYMBOL", .read = prec_pd_hiperf_symbols },
	[PREC_PD_HIPERF_WORKLOAD] = { "WORKLOAD_CMD", .fact = "hiperf.workload" },
	[PREC_PD_HIPERF_RECORD_TIME] = { "RECORD_TIME", .fact = "hiperf.record_time" },
	[PREC_PD_HIPERF_CPU_OFF] = { .name = "CPU_OFF" },
	[PREC_PD_HIPERF_DEVHOST] = { "HM_DEVHOST", .fact = "hiperf.devhost_pid" },
	[PREC_PD_HIPERF_STACKS] = { "UNISTACK_TABLE", .read = prec_pd_hiperf_stacks },
};

static int parse(struct prec_pd_survey *s, const struct feature_kind *kind,
		 struct prec_pd_section section, bool *malformed)
{
	struct prec_buf bytes = { 0 };
	struct prec_cursor c = { 0 };
	int result = prec_pd_load(s, section, &bytes, &c);

	if (!result)
		result = kind->fact ? prec_pd_fact(s, kind->fact, prec_pd_string(&c))
				    : kind->read(s, &c);
	*malformed = c.failed;
	prec_buf_free(&bytes);
	return result;
}

int prec_pd_read_feature(struct prec_pd_survey *s, unsigned number)
{
	const struct feature_kind *kind = &kinds[number];
	struct prec_pd_section section = s->features[number];
	bool malformed = false;
	char name[24];

	s->features[number].size = 0;
	if (section.present && !kind->name) {
		snprintf(name, sizeof(name), "feature %u", number);
		return prec_recording_problem(
			s->recording, s->err, PREC_KIND(unknown_feature), name, 1,
			"a section of an unknown kind was skipped; a newer version may read it");
	}
	if (!section.size)
		return 0;
	if ((kind->fact || kind->read) && parse(s, kind, section, &malformed))
		return -1;
	if (malformed)
		return prec_recording_problem(s->recording, s->err, PREC_KIND(malformed_feature),
					      kind->name, 1,
					      "a section was read only as far as it is sound");
	if (!kind->attached)
		return 0;
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_PERF_FEATURE, .name = name };

	snprintf(name, sizeof(name), "%u", number);
	return prec_pd_attach(s, &info, s->main.fd, section);
}

int prec_pd_read_features(struct prec_pd_survey *s)
{
	for (unsigned number = 0; number < PREC_PD_FEATURE_COUNT; number++) {
		if (prec_pd_read_feature(s, number))
			return -1;
	}
	return 0;
}
