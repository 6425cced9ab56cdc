#include "converter/details/pairs/sight.h"

/* Each move between CPUs takes an interrupt and a switch on either. */
#define ROUND_TRIP_NS 10000

/* The end of a word of a command line, which has single quotes where a shell would need them. */
static const char *end_of_word(const char *at)
{
	for (bool is_quoted = false; *at && (is_quoted || *at != ' '); at++)
		is_quoted ^= *at == '\'' && (is_quoted || at[-1] != '\\');
	return at;
}

/* In a perf.data, only the command line may tell. Its options end where the workload begins. */
static bool was_given(const struct detail_context *ctx, char letter, const char *long_option)
{
	const char *command = prec_definitions_fact(ctx->defs, PREC_FACT_COMMAND);
	bool may_be_value = true; /* Or the name of perf's command. */

	for (const char *at = command ? strchr(command, ' ') : NULL; at && *at++;) {
		const char *word = at + (*at == '\'');

		at = end_of_word(at);
		if (prec_starts_with(word, "-- ") || (*word != '-' && !may_be_value))
			return false;
		/* These letters take a value, which is the rest of the word or else the next. */
		const char *last = word + strcspn(word, "CDFGcejkmoprtu ");

		if (prec_starts_with(word, "--") ? prec_starts_with(word, long_option)
						 : *word == '-' && *last == letter)
			return true;
		may_be_value = prec_starts_with(word, "--") ? !memchr(word, '=', at - word)
			       : *word == '-'		    ? last + 1 == at
							    : prec_starts_with(at, " record ");
	}
	return false;
}

int sight_add_event(struct sight *sight, const struct detail_context *ctx, size_t index,
		    struct prec_error *err)
{
	const struct prec_events *events = ctx->events;
	bool per_task = ctx->traits[index].per_task;
	uint64_t online = 0, lookouts = 0, counters = 0;

	for (size_t n = 0; n < events->id_count; n++) {
		const struct prec_id *id = &events->ids[n];

		counters += id->event == index;
		if (id->event == index && id->cpu >= 0 && !prec_map_insert(&sight->cpus, id->cpu))
			return prec_fail_memory(err);
	}
	prec_definitions_number(ctx->defs, PREC_FACT_CPU_COUNT, &online);
	prec_definitions_number(ctx->defs, PREC_FACT_LOOKOUTS, &lookouts);
	sight->lacks_cpus =
		sight->cpus.count ? sight->cpus.count < online
				  : !per_task && counters < online && was_given(ctx, 'C', "--cpu");
	bool has_cgroup =
		events->items[index].cgroup || (!per_task && was_given(ctx, 'G', "--cgroup"));

	sight->is_blind = (sight->lacks_cpus && !(lookouts & PREC_LOOKOUT_CPUS)) ||
			  (has_cgroup && !(lookouts & PREC_LOOKOUT_CGROUPS));
	return 0;
}

void sight_deinit(struct sight *sight)
{
	prec_map_free(&sight->cpus);
}

bool sight_has_cpu(const struct sight *sight, struct value cpu)
{
	return !sight->lacks_cpus ||
	       (cpu.type != VALUE_NULL && prec_map_find(&sight->cpus, cpu.integer));
}

bool sight_is_brief(struct value from_ns, struct value to_ns)
{
	return from_ns.type != VALUE_NULL && to_ns.type != VALUE_NULL &&
	       (uint64_t)to_ns.integer - (uint64_t)from_ns.integer < ROUND_TRIP_NS;
}

bool sight_is_unbroken(const struct sight *sight, const struct record_holes *holes,
		       struct record_moment from, struct record_moment to, bool is_brief)
{
	return holes_may_pair(holes, from, to) &&
	       (is_brief || (!sight->is_blind && !holes_cover(holes, to)));
}

int sight_note_doubts(struct detail_context *ctx, struct prec_error *err)
{
	static const char why[] =
		"their threads may have run unseen, on another CPU, in another cgroup or while records were lost";

	if (DETAIL_PROBLEM(ctx, err, PROBLEM_WARNING, uncertain_waits, NULL, ctx->uncertain_waits,
			   "%llu waits are uncertain, and in no total of perfq's: %s",
			   (unsigned long long)ctx->uncertain_waits, why) ||
	    DETAIL_PROBLEM(ctx, err, PROBLEM_WARNING, uncertain_spans, NULL, ctx->uncertain_spans,
			   "%llu spans are uncertain, and have no duration: %s",
			   (unsigned long long)ctx->uncertain_spans, why))
		return -1;
	return DETAIL_PROBLEM(ctx, err, PROBLEM_WARNING, parted_calls, NULL, ctx->parted_calls,
			      "%llu system calls have a row for each end, and no duration: %s",
			      (unsigned long long)ctx->parted_calls, why);
}
