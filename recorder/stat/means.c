#include "recorder/stat/means.h"

#include <math.h>
#include <stdlib.h>

/* By Welford's method, `estimate` is the mean so far. */
static void add(struct stat_row *sum, const struct stat_row *row, size_t runs)
{
	double step = row->estimate - sum->estimate;

	sum->estimate += step / (double)runs;
	sum->spread += step * (row->estimate - sum->estimate);
	sum->value += row->value;
	sum->enabled_ns += row->enabled_ns;
	sum->running_ns += row->running_ns;
	sum->counted |= row->counted;
}

/* The row of a CPU that came online after the first run has no mean. */
int means_add(struct stat_means *means, const struct stat_table *run, struct prec_error *err)
{
	if (!means->rows) {
		means->rows = calloc(run->row_count + 1, sizeof(*means->rows));
		if (!means->rows)
			return prec_fail_memory(err);
		for (size_t i = 0; i < run->row_count; i++) {
			struct stat_row *sum = &means->rows[means->row_count++];

			sum->event = run->rows[i].event;
			sum->place = run->rows[i].place;
			memcpy(sum->label, run->rows[i].label, sizeof(sum->label));
		}
	}
	struct stat_row *sum = means->rows, *time = sum + means->row_count;

	means->runs++;
	for (const struct stat_row *row = run->rows; row < run->rows + run->row_count; row++)
		if (sum < time && sum->event == row->event && sum->place == row->place)
			add(sum++, row, means->runs);
	add(time, &(struct stat_row){ .estimate = (double)run->interval_ns }, means->runs);
	return 0;
}

void means_fill_table(struct stat_means *means, struct stat_table *table)
{
	const struct stat_row *time = means->rows + means->row_count;
	size_t runs = means->runs;

	for (struct stat_row *row = means->rows; row <= time; row++) {
		row->value = (row->value + runs / 2) / runs;
		row->enabled_ns /= runs;
		row->running_ns /= runs;
		row->spread =
			runs > 1 && row->estimate > 0
				? sqrt(row->spread / (double)(runs * (runs - 1))) / row->estimate
				: 0;
	}
	table->rows = means->rows;
	table->row_count = means->row_count;
	table->since_start_ns = table->interval_ns = (uint64_t)time->estimate;
	table->runs = runs;
	table->spread = time->spread;
}
