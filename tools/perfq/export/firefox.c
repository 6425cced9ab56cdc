/*
 * The Firefox Profiler's "processed" JSON format, at version 47, which later profilers upgrade as
 * they load it. Unlike the older Gecko format, it gives each sample a weight.
 *
 * Each thread has tables of its own, stored as columns, and they hold only what that thread uses.
 * Frames and functions are one to one, and a frame's kind is its category.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/perfq/export/formats.h"

#define NS_PER_MS 1000000
#define NULL_CELL (-1)
#define RESOURCE_UNKNOWN "0" /* A resource's type: it has a name and nothing else. */

/* Numbers from the profile, which so get the thread's own indexes. */
struct index_set {
	NUMBERED_SET(uint32_t);
};

struct thread_tables {
	FILE *file;
	const struct profile *profile;
	struct index_set stacks, frames, modules, texts;
	uint32_t *path; /* Room for max_depth nodes. */
	bool failed;
};

static int64_t index_in(struct thread_tables *t, struct index_set *set, uint32_t number)
{
	uint32_t index = 0;

	t->failed = t->failed || numbered_add(set, &number, sizeof(number), &index);
	return index;
}

/* A stack must come after its prefix. */
static int64_t add_stack(struct thread_tables *t, uint32_t node)
{
	uint32_t depth = tree_path(&t->profile->tree, node, t->path);
	int64_t index = NULL_CELL;

	for (uint32_t i = 0; i < depth; i++)
		index = index_in(t, &t->stacks, t->path[i]);
	return index;
}

/* The cells of each column, by row. */

static const struct call_node *stack_node(struct thread_tables *t, uint32_t row)
{
	return &t->profile->tree.at[t->stacks.at[row]];
}

static const struct profile_frame *table_frame(struct thread_tables *t, uint32_t row)
{
	return &t->profile->frames.at[t->frames.at[row]];
}

static int64_t stack_prefix(struct thread_tables *t, uint32_t row)
{
	uint32_t parent = stack_node(t, row)->parent;

	return parent == TREE_ROOT ? NULL_CELL : index_in(t, &t->stacks, parent);
}

static int64_t stack_frame(struct thread_tables *t, uint32_t row)
{
	return index_in(t, &t->frames, stack_node(t, row)->label);
}

static int64_t stack_category(struct thread_tables *t, uint32_t row)
{
	return t->profile->frames.at[stack_node(t, row)->label].kind;
}

static int64_t frame_category(struct thread_tables *t, uint32_t row)
{
	return table_frame(t, row)->kind;
}

static int64_t frame_function(struct thread_tables *t, uint32_t row)
{
	(void)t;
	return row;
}

static int64_t function_name(struct thread_tables *t, uint32_t row)
{
	return index_in(t, &t->texts, table_frame(t, row)->name);
}

static int64_t function_file(struct thread_tables *t, uint32_t row)
{
	uint32_t file = table_frame(t, row)->file;

	return file == PROFILE_NO_TEXT ? NULL_CELL : index_in(t, &t->texts, file);
}

static int64_t function_resource(struct thread_tables *t, uint32_t row)
{
	return index_in(t, &t->modules, table_frame(t, row)->module);
}

static int64_t resource_name(struct thread_tables *t, uint32_t row)
{
	return index_in(t, &t->texts, t->modules.at[row]);
}

/* A column has a function for its cells, or one constant for all. A NULL name ends a table. */
struct column {
	const char *name;
	int64_t (*cell)(struct thread_tables *t, uint32_t row);
	const char *constant;
};

static const struct column stack_table[] = {
	{ "prefix", .cell = stack_prefix },
	{ "frame", .cell = stack_frame },
	{ "category", .cell = stack_category },
	{ "subcategory", .constant = "0" },
	{ 0 },
};

static const struct column frame_table[] = {
	{ "func", .cell = frame_function },
	{ "category", .cell = frame_category },
	{ "subcategory", .constant = "0" },
	{ "address", .constant = "-1" },
	{ "inlineDepth", .constant = "0" },
	{ "nativeSymbol", .constant = "null" },
	{ "innerWindowID", .constant = "null" },
	{ "implementation", .constant = "null" },
	{ "line", .constant = "null" },
	{ "column", .constant = "null" },
	{ 0 },
};

static const struct column function_table[] = {
	{ "name", .cell = function_name },	   { "fileName", .cell = function_file },
	{ "resource", .cell = function_resource }, { "isJS", .constant = "false" },
	{ "relevantForJS", .constant = "false" },  { "lineNumber", .constant = "null" },
	{ "columnNumber", .constant = "null" },	   { 0 },
};

static const struct column resource_table[] = {
	{ "name", .cell = resource_name },
	{ "type", .constant = RESOURCE_UNKNOWN },
	{ "lib", .constant = "null" },
	{ "host", .constant = "null" },
	{ 0 },
};

static void write_table(struct thread_tables *t, const char *name, const struct column *columns,
			uint32_t rows)
{
	fprintf(t->file, ",\n\"%s\":{\"length\":%u", name, rows);
	for (const struct column *column = columns; column->name; column++) {
		fprintf(t->file, ",\"%s\":[", column->name);
		for (uint32_t row = 0; row < rows; row++) {
			int64_t cell = column->cell ? column->cell(t, row) : NULL_CELL;

			if (row)
				putc(',', t->file);
			if (cell != NULL_CELL)
				fprintf(t->file, "%" PRId64, cell);
			else
				fputs(column->constant ? column->constant : "null", t->file);
		}
		putc(']', t->file);
	}
	putc('}', t->file);
}

static void write_ms(FILE *file, const char *before, uint64_t ns)
{
	fprintf(file, "%s%" PRIu64 ".%06" PRIu64, before, ns / NS_PER_MS, ns % NS_PER_MS);
}

static void write_samples(struct thread_tables *t, const struct profile_row *rows, uint32_t count)
{
	bool is_time = t->profile->series[0].is_time;

	fprintf(t->file, ",\n\"samples\":{\"length\":%u,\"weightType\":\"%s\",\"stack\":[", count,
		is_time ? "tracing-ms" : "samples");
	for (uint32_t i = 0; i < count; i++)
		fprintf(t->file, "%s%" PRId64, i ? "," : "", add_stack(t, rows[i].node));
	fputs("],\"time\":[", t->file);
	for (uint32_t i = 0; i < count; i++)
		write_ms(t->file, i ? "," : "", rows[i].time_ns);
	fputs("],\"weight\":[", t->file);
	for (uint32_t i = 0; i < count; i++) {
		if (is_time)
			write_ms(t->file, i ? "," : "", rows[i].weight.period);
		else
			fprintf(t->file, "%s%" PRIu64, i ? "," : "", rows[i].weight.period);
	}
	fputs("]}", t->file);
}

static void write_thread_facts(FILE *file, const struct profile *profile, uint32_t number)
{
	const struct profile_thread *thread = &profile->threads.at[number];

	fputs("\n{\"name\":", file);
	export_json_text(file, profile, thread->name);
	if (thread->pid == thread->tid) {
		fputs(",\"processName\":", file);
		export_json_text(file, profile, thread->name);
	}
	fprintf(file, ",\"pid\":\"%d\",\"tid\":%d,\"isMainThread\":%s", thread->pid, thread->tid,
		thread->pid == thread->tid ? "true" : "false");
	fputs(",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
	      "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
	      "\"markers\":{\"length\":0,\"data\":[],\"name\":[],\"startTime\":[],\"endTime\":[],"
	      "\"phase\":[],\"category\":[]},\"nativeSymbols\":{\"length\":0,\"libIndex\":[],"
	      "\"address\":[],\"name\":[],\"functionSize\":[]}",
	      file);
}

/* Writing each table fills the sets of those after it. */
static void write_thread(struct thread_tables *t, const struct profile_row *rows, uint32_t count)
{
	write_thread_facts(t->file, t->profile, rows->thread);
	write_samples(t, rows, count);
	write_table(t, "stackTable", stack_table, t->stacks.count);
	write_table(t, "frameTable", frame_table, t->frames.count);
	write_table(t, "funcTable", function_table, t->frames.count);
	write_table(t, "resourceTable", resource_table, t->modules.count);
	fputs(",\n\"stringArray\":[", t->file);
	for (uint32_t i = 0; i < t->texts.count; i++) {
		if (i)
			putc(',', t->file);
		export_json_text(t->file, t->profile, t->texts.at[i]);
	}
	fputs("]}", t->file);

	numbered_free(&t->stacks.set);
	numbered_free(&t->frames.set);
	numbered_free(&t->modules.set);
	numbered_free(&t->texts.set);
}

/* The profiler needs one grey category, which it uses as the default. */
static void write_meta(FILE *file, const struct profile *profile)
{
	static const char *const colors[KIND_COUNT] = {
		[KIND_PROGRAM] = "orange", [KIND_LIBRARY] = "yellow",
		[KIND_KERNEL] = "blue",	   [KIND_JIT] = "green",
		[KIND_UNNAMED] = "grey",   [KIND_WAIT] = "lightblue",
		[KIND_GAP] = "purple",	   [KIND_INTERPRETED] = "magenta",
	};
	const struct profile_series *series = &profile->series[0];
	uint64_t period = series->whole.period / series->whole.samples;

	fputs("{\"meta\":{\"version\":27,\"preprocessedProfileVersion\":47,\"product\":", file);
	export_json_text(file, profile, series->name);
	write_ms(file, ",\"interval\":",
		 series->is_time && !series->weighing && period ? period : NS_PER_MS);
	fputs(",\"startTime\":0,\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
	      "\"importedFrom\":\"perfq " PREC_VERSION "\",\"usesOnlyOneStackType\":true,"
	      "\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],\"categories\":[",
	      file);
	for (enum frame_kind kind = 0; kind < KIND_COUNT; kind++) {
		fprintf(file, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			kind ? "," : "", frame_kind_name(kind), colors[kind]);
	}
	fputs("]},\"libs\":[],\"pages\":[]", file);
}

int firefox_write(FILE *file, struct profile *profile, struct prec_error *err)
{
	struct profile_series *series = &profile->series[0];
	struct thread_tables t = { .file = file, .profile = profile };

	t.path = calloc(profile->tree.max_depth, sizeof(*t.path));
	if (!t.path)
		return prec_fail_memory(err);
	series_sort(series, ROWS_BY_THREAD);
	write_meta(file, profile);
	fputs(",\"threads\":[", file);
	for (uint32_t begin = 0; begin < series->rows.count && !t.failed;) {
		uint32_t end = series_thread_end(series, begin);

		if (begin)
			putc(',', file);
		write_thread(&t, &series->rows.at[begin], end - begin);
		begin = end;
	}
	fputs("]}\n", file);
	free(t.path);
	return t.failed ? prec_fail_memory(err) : 0;
}
