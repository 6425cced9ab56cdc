/* Counts the samples of the events that were touched into tallies again. */
#include "converter/renaming/renaming.h"

#include "converter/tables/sql.h"

#include <stdlib.h>

/* A tally has room for so many. */
#define EVENTS_AT_ONCE UINT16_MAX

struct recount {
	const struct stack_tree *tree;
	const struct prec_map *numbers;
	struct tallies tallies;
	struct event_total *events;
	size_t event_count;
	struct prec_map event_indexes; /* By id. */
};

static int take_event(void *context, const struct value *row, struct prec_error *err)
{
	struct recount *recount = context;
	uint64_t *index = prec_map_insert(&recount->event_indexes, row[0].integer);

	if (!index)
		return prec_fail_memory(err);
	*index = recount->event_count++;
	recount->events[*index] = (struct event_total){ .id = row[0].integer };
	return 0;
}

static int take_sample(void *context, const struct value *row, struct prec_error *err)
{
	struct recount *recount = context;
	const uint64_t *event = prec_map_find(&recount->event_indexes, row[0].integer);
	const uint64_t *stack = prec_map_find(recount->numbers, row[1].integer);
	uint64_t period = row[2].type == VALUE_INTEGER ? (uint64_t)row[2].integer : 0;
	uint32_t index;

	if (!event)
		return 0;
	recount->events[*event].samples++;
	recount->events[*event].period += period;
	recount->events[*event].has_period |= row[2].type == VALUE_INTEGER;
	if (!stack)
		return 0;
	const struct stack_tree *tree = recount->tree;
	struct tally model = { .frame_id =
				       tree->nodes[tree->stacks[*stack].node].frame & ~FRAME_GAP,
			       .event = (uint16_t)*event };

	if (tallies_find(&recount->tallies, (uint32_t)*stack, &model, &index, err))
		return -1;
	recount->tallies.items[index].samples++;
	recount->tallies.items[index].period += period;
	return 0;
}

/* Of the next events after *@last, which is moved on. */
static int add_up_some(struct recount *recount, struct database *db, int64_t *last,
		       struct prec_error *err)
{
	if (sql_each(db, take_event, recount, err,
		     "SELECT event_id FROM temp.touched WHERE event_id > %lld ORDER BY 1 LIMIT %d",
		     (long long)*last, EVENTS_AT_ONCE))
		return -1;
	if (!recount->event_count)
		return 0;
	*last = recount->events[recount->event_count - 1].id;
	if (sql_each(db, take_sample, recount, err,
		     "SELECT event_id, ifnull(stack_id, 0), period FROM sample_rows"
		     " WHERE event_id IN (SELECT event_id FROM temp.touched)"))
		return -1;
	return tallies_write(&recount->tallies, recount->tree, recount->events,
			     recount->event_count, db, err);
}

int renaming_add_up(struct conversion_output *output, const struct prec_map *numbers,
		    struct prec_error *err)
{
	static const char *const tables[] = { "profile_rows", "call_rows", "call_gaps",
					      "stack_statuses" };
	struct event_total *events = calloc(EVENTS_AT_ONCE, sizeof(*events));
	int result = events ? 0 : prec_fail_memory(err);

	for (size_t i = 0; !result && i < PREC_COUNT_OF(tables); i++)
		result = sql_run(
			output->db, err,
			"DELETE FROM %s WHERE event_id IN (SELECT event_id FROM temp.touched)",
			tables[i]);
	for (int64_t last = 0, before = -1; !result && last != before;) {
		struct recount recount = { &output->tree, numbers, .events = events };

		before = last;
		result = add_up_some(&recount, output->db, &last, err);
		tallies_free(&recount.tallies);
		prec_map_free(&recount.event_indexes);
	}
	free(events);
	return result;
}
