/*
 * The feature sections of an exported perf.data: made from the recording's definitions, or
 * restored from the attachments of one that was a perf.data before.
 */
#include "libformat/base/text.h"
#include "libformat/perfdata/export_parts.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	STRING_ALIGNMENT = 64,
	DEFAULT_PAGE_SIZE = 4096,
};

struct feature_maker {
	const char *fact; /* It is this fact, as a string. */
	/* False if the recording has nothing for it. */
	bool (*make)(const struct prec_export *export, struct prec_buf *out);
	bool restorable; /* An attachment takes precedence. */
};

/* Integers that are known only later, such as counts, are left as zeros and filled in. */
static size_t leave_u32(struct prec_buf *out)
{
	size_t at = out->size;

	prec_buf_u32(out, 0);
	return at;
}

static void end_string(struct prec_buf *out, size_t length_at)
{
	size_t start = length_at + 4;

	prec_buf_zeros(out, STRING_ALIGNMENT - (out->size - start) % STRING_ALIGNMENT);
	prec_buf_fill_in(out, length_at, 4, out->size - start);
}

static void put_string(struct prec_buf *out, const char *text)
{
	size_t length_at = leave_u32(out);

	prec_buf_text(out, text ? text : "");
	end_string(out, length_at);
}

static const char *fact(const struct prec_export *export, const char *key)
{
	return prec_definitions_fact(&export->recording->defs, key);
}

static bool number_fact(const struct prec_export *export, const char *key, uint64_t *ret)
{
	return prec_definitions_number(&export->recording->defs, key, ret);
}

static bool is_tracepoint(const struct prec_export_event *event)
{
	return event->source && event->attr.type == PERF_TYPE_TRACEPOINT;
}

static void put_sized_text(struct prec_buf *out, const char *text)
{
	prec_buf_u64(out, strlen(text));
	prec_buf_text(out, text);
}

/* A system of one tracepoint. perf refuses a file in which one lacks a format: make one up. */
static void put_tracepoint(struct prec_buf *out, const struct prec_event *event)
{
	const char *name = event->tracepoint ? event->tracepoint : "unknown:tracepoint";
	char bare[512];

	prec_buf_put(out, name, strcspn(name, ":"));
	prec_buf_u8(out, 0);
	prec_buf_u32(out, 1);
	snprintf(bare, sizeof(bare),
		 "name: tracepoint\nID: %llu\nformat:\n"
		 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		 "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		 "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		 "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\nprint fmt: \"\"\n",
		 (unsigned long long)event->attr.config);
	put_sized_text(out, event->format ? event->format : bare);
}

static bool make_tracing_data(const struct prec_export *export, struct prec_buf *out)
{
	uint64_t page_size = DEFAULT_PAGE_SIZE;
	uint32_t systems = 0;

	number_fact(export, PREC_FACT_PAGE_SIZE, &page_size);
	prec_buf_text(out, PREC_PD_TRACING_MAGIC);
	prec_buf_string(out, "0.6");
	prec_buf_u8(out, out->big_endian);
	prec_buf_u8(out, 8); /* sizeof(long) */
	prec_buf_u32(out, page_size);
	/* The layout of ftrace's pages, which perf's samples do not use. */
	prec_buf_string(out, "header_page");
	put_sized_text(out, "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
			    "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
			    "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
			    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n");
	prec_buf_string(out, "header_event");
	put_sized_text(out, "");
	prec_buf_u32(out, 0); /* ftrace's own events go with the others. */

	size_t systems_at = leave_u32(out);

	for (size_t i = 0; i < export->event_count; i++) {
		if (is_tracepoint(&export->events[i])) {
			put_tracepoint(out, export->events[i].source);
			systems++;
		}
	}
	prec_buf_fill_in(out, systems_at, 4, systems);
	prec_buf_u32(out, 0); /* kallsyms */
	prec_buf_u32(out, 0); /* printk formats */
	prec_buf_u64(out, 0); /* saved command lines */
	return systems;
}

static bool make_build_ids(const struct prec_export *export, struct prec_buf *out)
{
	const struct prec_definitions *defs = &export->recording->defs;

	for (size_t i = 0; i < defs->binary_count; i++) {
		const struct prec_binary *binary = &defs->binaries[i];
		uint8_t size = binary->build_id.size;
		uint16_t misc = binary->flags & PREC_BINARY_KERNEL ? PERF_RECORD_MISC_KERNEL
								   : PERF_RECORD_MISC_USER;

		if (!size || size > PREC_SHORT_BUILD_ID_BYTES)
			continue;
		if (!(binary->flags & PREC_BINARY_PADDED_ID))
			misc |= PREC_PD_MISC_BUILD_ID_SIZE;
		size_t start = prec_record_begin(out, PREC_PD_RECORD_BUILD_ID, misc);

		prec_buf_u32(out, UINT32_MAX); /* The host, and no guest. */
		prec_buf_put(out, binary->build_id.bytes, size);
		prec_buf_zeros(out, PREC_SHORT_BUILD_ID_BYTES - size);
		prec_buf_u8(out, size);
		prec_buf_zeros(out, 3);
		prec_buf_string(out, binary->path);
		prec_record_end(out, start);
	}
	return out->size;
}

static bool make_version(const struct prec_export *export, struct prec_buf *out)
{
	const char *recorder = fact(export, PREC_FACT_RECORDER);
	struct prec_buf text = { 0 };

	if (recorder && prec_starts_with(recorder, "perf "))
		prec_buf_text(&text, recorder + strlen("perf "));
	prec_buf_text(&text, PREC_PD_EXPORT_OF);
	prec_text_hex(&text, export->recording->uuid, PREC_UUID_BYTES);
	if (prec_buf_cstr(&text))
		put_string(out, (char *)text.data);
	out->failed |= text.failed;
	prec_buf_free(&text);
	return true;
}

static bool make_cpu_count(const struct prec_export *export, struct prec_buf *out)
{
	uint64_t count = 0;

	number_fact(export, PREC_FACT_CPU_COUNT, &count);
	prec_buf_u32(out, count);
	prec_buf_u32(out, count);
	return count;
}

static bool make_memory(const struct prec_export *export, struct prec_buf *out)
{
	uint64_t kib = 0;

	number_fact(export, PREC_FACT_MEMORY_KIB, &kib);
	prec_buf_u64(out, kib);
	return kib;
}

/* Undo prec_text_shell_word() for the first word of @line, and return the rest. */
static const char *put_word(struct prec_buf *out, const char *line)
{
	size_t length_at = leave_u32(out);

	for (bool quoted = false; *line && (quoted || *line != ' '); line++) {
		if (*line == '\'')
			quoted = !quoted;
		else
			prec_buf_u8(out, !quoted && *line == '\\' && line[1] ? *++line : *line);
	}
	end_string(out, length_at);
	return line + strspn(line, " ");
}

static bool make_command(const struct prec_export *export, struct prec_buf *out)
{
	size_t count_at = leave_u32(out);
	uint32_t count = 0;

	for (const char *line = fact(export, PREC_FACT_COMMAND); line && *line; count++)
		line = put_word(out, line);
	prec_buf_fill_in(out, count_at, 4, count);
	return count;
}

static bool make_event_desc(const struct prec_export *export, struct prec_buf *out)
{
	prec_buf_u32(out, export->written_event_count);
	prec_buf_u32(out, PREC_EXPORT_ATTR_BYTES);
	for (size_t i = 0; i < export->event_count; i++) {
		const struct prec_export_event *event = &export->events[i];

		if (!event->source)
			continue;
		prec_export_put_attr(out, event);
		prec_buf_u32(out, event->ids.size / 8);
		put_string(out, event->source->name);
		prec_buf_put(out, event->ids.data, event->ids.size);
	}
	return true;
}

static bool has_branch_stacks(const struct prec_export *export, struct prec_buf *out)
{
	(void)out;
	return prec_events_have_field(&export->recording->defs.events, PERF_SAMPLE_BRANCH_STACK);
}

static bool make_pmu_mappings(const struct prec_export *export, struct prec_buf *out)
{
	size_t count_at = leave_u32(out);
	struct prec_map seen = { 0 };

	for (size_t i = 0; i < export->event_count; i++) {
		const struct prec_export_event *event = &export->events[i];
		uint32_t type = prec_pd_pmu_type(&event->attr);

		if (!event->source || !event->source->pmu || prec_map_find(&seen, type))
			continue;
		out->failed |= !prec_map_insert(&seen, type);
		prec_buf_u32(out, type);
		put_string(out, event->source->pmu);
	}
	size_t count = seen.count;

	prec_buf_fill_in(out, count_at, 4, count);
	prec_map_free(&seen);
	return count;
}

/* perf knows only groups whose members follow their leader. */
static uint32_t group_size(const struct prec_export *export, size_t leader)
{
	uint32_t size = 0;

	for (size_t i = leader; i < export->event_count; i++, size++) {
		const struct prec_event *event = export->events[i].source;

		if (!event || event->leader != leader + 1)
			break;
	}
	return size;
}

static bool make_groups(const struct prec_export *export, struct prec_buf *out)
{
	size_t count_at = leave_u32(out);
	uint32_t count = 0;

	for (size_t i = 0; i < export->event_count; i++) {
		uint32_t size = group_size(export, i);

		if (size < 2)
			continue;
		const char *name = export->events[i].source->group_name;

		put_string(out, name ? name : "{anon_group}");
		prec_buf_u32(out, export->events[i].position);
		prec_buf_u32(out, size);
		count++;
	}
	prec_buf_fill_in(out, count_at, 4, count);
	return count;
}

static bool make_trace_index(const struct prec_export *export, struct prec_buf *out)
{
	prec_buf_u64(out, export->trace_index.size / PREC_PD_SECTION_BYTES);
	prec_buf_put(out, export->trace_index.data, export->trace_index.size);
	out->failed |= export->trace_index.failed;
	return export->trace_index.size;
}

static bool has_counts(const struct prec_export *export, struct prec_buf *out)
{
	(void)out;
	return export->rounds && !export->any_sample;
}

static bool make_sample_time(const struct prec_export *export, struct prec_buf *out)
{
	prec_buf_u64(out, export->first_sample_time);
	prec_buf_u64(out, export->last_sample_time);
	return export->any_sample;
}

static bool make_clock_data(const struct prec_export *export, struct prec_buf *out)
{
	uint64_t clock, wall_ns, clock_ns;

	if (!number_fact(export, PREC_FACT_CLOCK_ID, &clock) ||
	    !number_fact(export, PREC_FACT_WALL_NS, &wall_ns) ||
	    !number_fact(export, PREC_FACT_CLOCK_NS, &clock_ns))
		return false;
	prec_buf_u32(out, 1); /* Version. */
	prec_buf_u32(out, clock);
	prec_buf_u64(out, wall_ns);
	prec_buf_u64(out, clock_ns);
	return true;
}

static const struct feature_maker makers[PREC_EXPORT_FEATURES] = {
	[PREC_PD_TRACING_DATA] = { .make = make_tracing_data, .restorable = true },
	[PREC_PD_BUILD_ID] = { .make = make_build_ids },
	[PREC_PD_HOSTNAME] = { .fact = PREC_FACT_HOSTNAME },
	[PREC_PD_OSRELEASE] = { .fact = PREC_FACT_KERNEL },
	[PREC_PD_VERSION] = { .make = make_version },
	[PREC_PD_ARCH] = { .fact = PREC_FACT_ARCH },
	[PREC_PD_NRCPUS] = { .make = make_cpu_count, .restorable = true },
	[PREC_PD_CPUDESC] = { .fact = PREC_FACT_CPU_MODEL },
	[PREC_PD_CPUID] = { .fact = PREC_FACT_CPU_ID, .restorable = true },
	[PREC_PD_TOTAL_MEM] = { .make = make_memory },
	[PREC_PD_CMDLINE] = { .make = make_command },
	[PREC_PD_EVENT_DESC] = { .make = make_event_desc },
	[PREC_PD_CPU_TOPOLOGY] = { .restorable = true },
	[PREC_PD_NUMA_TOPOLOGY] = { .restorable = true },
	[PREC_PD_BRANCH_STACK] = { .make = has_branch_stacks },
	[PREC_PD_PMU_MAPPINGS] = { .make = make_pmu_mappings, .restorable = true },
	[PREC_PD_GROUP_DESC] = { .make = make_groups },
	[PREC_PD_AUXTRACE] = { .make = make_trace_index },
	[PREC_PD_STAT] = { .make = has_counts },
	[PREC_PD_CACHE] = { .restorable = true },
	[PREC_PD_SAMPLE_TIME] = { .make = make_sample_time },
	[PREC_PD_MEM_TOPOLOGY] = { .restorable = true },
	[PREC_PD_CLOCKID] = { .restorable = true },
	[PREC_PD_BPF_PROG_INFO] = { .restorable = true },
	[PREC_PD_BPF_BTF] = { .restorable = true },
	[PREC_PD_CPU_PMU_CAPS] = { .restorable = true },
	[PREC_PD_CLOCK_DATA] = { .make = make_clock_data },
	[PREC_PD_HYBRID_TOPOLOGY] = { .restorable = true },
	[PREC_PD_PMU_CAPS] = { .restorable = true },
};

/* The attachment that holds the feature, if there is exactly one and it is whole. */
static const struct prec_attachment *find_original(const struct prec_recording *recording,
						   unsigned number)
{
	const struct prec_attachment *found = NULL;

	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];

		if (attachment->info.kind != PREC_ATTACHMENT_PERF_FEATURE ||
		    strtoul(attachment->info.name, NULL, 10) != number)
			continue;
		if (found || attachment->damaged)
			return NULL;
		found = attachment;
	}
	return found;
}

int prec_export_feature(const struct prec_export *export, unsigned number, struct prec_buf *out,
			struct prec_error *err)
{
	const struct feature_maker *maker = &makers[number];
	const struct prec_attachment *original =
		maker->restorable ? find_original(export->recording, number) : NULL;
	const char *text = maker->fact ? fact(export, maker->fact) : NULL;
	bool made = text;

	if (original)
		return prec_attachment_read(export->recording, original, out, err) ? -1 : 1;
	if (text)
		put_string(out, text);
	else if (maker->make)
		made = maker->make(export, out);
	return out->failed ? prec_fail_memory(err) : made;
}
