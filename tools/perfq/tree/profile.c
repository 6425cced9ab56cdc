/* The parts of a profile, and their order. series.c fills one from a database. */
#include "tools/perfq/tree/profile.h"

#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int profile_add_text(struct profile *profile, const char *text, uint32_t *ret)
{
	int64_t number = prec_intern_add(&profile->texts, text, strlen(text));

	*ret = number;
	return number < 0 ? -1 : 0;
}

int profile_add_frame(struct profile *profile, const struct profile_frame *frame, uint32_t *ret)
{
	static const size_t key_sizes[] = {
		[MATCH_NAME] = offsetof(struct profile_frame, module),
		[MATCH_FUNCTION] = offsetof(struct profile_frame, file),
		[MATCH_LINE] = offsetof(struct profile_frame, function_id),
		[MATCH_ID] = offsetof(struct profile_frame, kind),
	};

	if (numbered_add(&profile->frames, frame, key_sizes[profile->shape.match], ret))
		return -1;
	struct profile_frame *kept = &profile->frames.at[*ret];

	if (kept->module != frame->module)
		kept->module = PROFILE_NO_TEXT;
	if (kept->file != frame->file)
		kept->file = PROFILE_NO_TEXT;
	return 0;
}

/*
 * No function may be merged with the root's frame, even one called "all". So the root's name is a
 * second copy of that text, which has its NUL as a part of it.
 */
int profile_init(struct profile *profile, const struct profile_shape *shape, struct prec_error *err)
{
	const struct profile_frame root = { .name = PROFILE_NO_TEXT + 1, .kind = KIND_UNNAMED };
	uint32_t unused;

	*profile = (struct profile){ .shape = *shape };
	if (profile_add_text(profile, "", &unused) ||
	    prec_intern_add(&profile->texts, "all", sizeof("all")) < 0 ||
	    profile_add_frame(profile, &root, &unused) || tree_init(&profile->tree))
		return prec_fail_memory(err);
	return 0;
}

/* Its name is kept apart from a function's as the root's is. */
int profile_add_mark(struct profile *profile, const char *name, enum frame_kind kind, uint32_t *ret)
{
	int64_t text = prec_intern_add(&profile->texts, name, strlen(name) + 1);
	const struct profile_frame mark = { .name = text, .kind = kind };

	return text < 0 ? -1 : profile_add_frame(profile, &mark, ret);
}

void profile_say_notes(const struct profile *profile, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (profile->series[i].note != PROFILE_NO_TEXT)
			say("%s", profile_text(profile, profile->series[i].note));
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->series_count; i++) {
		numbered_free(&profile->series[i].rows.set);
		ticks_free(&profile->series[i].ticks);
	}
	prec_intern_free(&profile->texts);
	numbered_free(&profile->frames.set);
	numbered_free(&profile->threads.set);
	numbered_free(&profile->tree.set);
}

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[KIND_COUNT] = {
		[KIND_PROGRAM] = "program", [KIND_LIBRARY] = "library",
		[KIND_KERNEL] = "kernel",   [KIND_JIT] = "JIT",
		[KIND_UNNAMED] = "unnamed", [KIND_WAIT] = "wait",
		[KIND_GAP] = "gap",	    [KIND_INTERPRETED] = "interpreted",
	};

	return names[kind];
}

static int compare_frames(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	const struct profile_frame *a = &profile->frames.at[*(const uint32_t *)left];
	const struct profile_frame *b = &profile->frames.at[*(const uint32_t *)right];
	int order = strcmp(profile_text(profile, a->name), profile_text(profile, b->name));

	if (!order)
		order = strcmp(profile_text(profile, a->module), profile_text(profile, b->module));
	return order ? order : COMPARE(a, b);
}

void profile_move_rows(struct profile *profile, const uint32_t *places)
{
	for (size_t i = 0; i < profile->series_count; i++) {
		struct profile_row *rows = profile->series[i].rows.at;
		struct ticks *ticks = &profile->series[i].ticks;

		for (uint32_t row = 0; row < profile->series[i].rows.count; row++)
			rows[row].node = places[rows[row].node];
		for (uint32_t stack = 0; stack < ticks->stack_count; stack++)
			ticks->nodes[stack] = places[ticks->nodes[stack]];
	}
}

int profile_finish(struct profile *profile, struct prec_error *err)
{
	uint32_t count = profile->frames.count, *frames = calloc(count, sizeof(*frames));

	if (!frames)
		return prec_fail_memory(err);
	for (uint32_t i = 0; i < count; i++)
		frames[i] = i;
	qsort_r(frames, count, sizeof(*frames), compare_frames, profile);
	uint32_t *places = tree_sort(&profile->tree, frames, count);

	free(frames);
	if (!places)
		return prec_fail_memory(err);
	profile_move_rows(profile, places);
	free(places);
	return 0;
}

struct sample_weight *profile_weigh(const struct profile *profile,
				    const struct profile_series *series)
{
	struct sample_weight *weights = calloc(profile->tree.count, sizeof(*weights));

	for (uint32_t i = 0; weights && i < series->rows.count; i++)
		weight_add(&weights[series->rows.at[i].node], series->rows.at[i].weight);
	return weights;
}

static int compare_by_time(const void *left, const void *right)
{
	const struct profile_row *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->node, b->node);
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct profile_row *a = left, *b = right;

	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : compare_by_time(a, b);
}

void series_sort(struct profile_series *series, enum row_order order)
{
	if (series->rows.count)
		qsort(series->rows.at, series->rows.count, sizeof(struct profile_row),
		      order == ROWS_BY_TIME ? compare_by_time : compare_by_thread);
}

uint32_t series_thread_end(const struct profile_series *series, uint32_t begin)
{
	uint32_t end = begin;

	while (end < series->rows.count &&
	       series->rows.at[end].thread == series->rows.at[begin].thread)
		end++;
	return end;
}
