/*
 * speedscope's JSON format: shared frames, and a "sampled" profile for each thread with its
 * samples in time order. The heaviest thread is the one that opens.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/perfq/export/formats.h"
#include "tools/perfq/text/text.h"

/* The root is left out, so a frame's index is one below its number. */
static void write_frames(FILE *file, const struct profile *profile)
{
	for (uint32_t i = ROOT_FRAME + 1; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.at[i];

		fputs(i > ROOT_FRAME + 1 ? ",\n{\"name\":" : "\n{\"name\":", file);
		export_json_text(file, profile, frame->name);
		fputs(",\"file\":", file);
		export_json_text(file, profile, frame->file ? frame->file : frame->module);
		putc('}', file);
	}
}

static void write_thread_name(FILE *file, const struct profile *profile, uint32_t number)
{
	const struct profile_thread *thread = &profile->threads.at[number];
	char name[256];
	int size = snprintf(name, sizeof(name), "%.200s %d", profile_text(profile, thread->name),
			    thread->tid);

	json_write_string(file, name, size);
}

/* Returns the thread's weight. */
static uint64_t write_thread(FILE *file, const struct profile *profile, uint32_t begin,
			     uint32_t end, uint32_t *stack)
{
	const struct profile_series *series = &profile->series[0];
	uint64_t total = 0;

	fputs("\n{\"type\":\"sampled\",\"name\":", file);
	write_thread_name(file, profile, series->rows.at[begin].thread);
	fprintf(file, ",\"unit\":\"%s\",\"samples\":[", series->is_time ? "nanoseconds" : "none");
	for (uint32_t row = begin; row < end; row++) {
		uint32_t depth = tree_path(&profile->tree, series->rows.at[row].node, stack);

		fputs(row > begin ? ",[" : "[", file);
		for (uint32_t i = 0; i < depth; i++)
			fprintf(file, i ? ",%u" : "%u", profile->tree.at[stack[i]].label - 1);
		putc(']', file);
	}
	fputs("],\"weights\":[", file);
	for (uint32_t row = begin; row < end; row++) {
		fprintf(file, "%s%" PRIu64, row > begin ? "," : "",
			series->rows.at[row].weight.period);
		total += series->rows.at[row].weight.period;
	}
	fprintf(file, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
	return total;
}

int speedscope_write(FILE *file, struct profile *profile, struct prec_error *err)
{
	struct profile_series *series = &profile->series[0];
	uint32_t *stack = calloc(profile->tree.max_depth, sizeof(*stack));
	uint64_t most = 0;
	uint32_t heaviest = 0;

	if (!stack)
		return prec_fail_memory(err);
	series_sort(series, ROWS_BY_THREAD);
	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
	      "\"exporter\":\"perfq " PREC_VERSION "\",\"name\":",
	      file);
	export_json_text(file, profile, series->name);
	fputs(",\"shared\":{\"frames\":[", file);
	write_frames(file, profile);
	fputs("]},\"profiles\":[", file);
	for (uint32_t begin = 0, index = 0; begin < series->rows.count; index++) {
		uint32_t end = series_thread_end(series, begin);

		if (index)
			putc(',', file);

		uint64_t weight = write_thread(file, profile, begin, end, stack);

		if (weight > most) {
			most = weight;
			heaviest = index;
		}
		begin = end;
	}
	fprintf(file, "],\"activeProfileIndex\":%u}\n", heaviest);
	free(stack);
	return 0;
}
