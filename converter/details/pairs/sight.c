#include "converter/details/pairs/sight.h"

/* Each move between CPUs takes an interrupt and a switch on either. */
#define ROUND_TRIP_NS 10000

/* In a perf.data, only the command line may tell. It can go on with the workload's. */
static bool was_given(const struct detail_context *ctx, const char *option, const char *long_option)
{
	const char *recorder = prec_definitions_fact(ctx->defs, PREC_FACT_RECORDER);
	const char *command = recorder && prec_starts_with(recorder, "rec ")
				      ? NULL
				      : prec_definitions_fact(ctx->defs, PREC_FACT_COMMAND);
	const char *end = command ? strstr(command, " -- ") : NULL;
	size_t length = end ? (size_t)(end - command) : command ? strlen(command) : 0;

	return length && (memmem(command, length, option, strlen(option)) ||
			  memmem(command, length, long_option, strlen(long_option)));
}

int sight_add_event(struct sight *sight, const struct detail_context *ctx, size_t index,
		    struct prec_error *err)
{
	const struct prec_events *events = ctx->events;
	bool per_task = ctx->traits[index].per_task;
	uint64_t online = 0, lookouts = 0, counters = 0;

	for (const struct prec_id *id = events->ids; id < events->ids + events->id_count; id++) {
		counters += id->event == index;
		if (id->event == index && id->cpu >= 0 && !prec_map_insert(&sight->cpus, id->cpu))
			return prec_fail_memory(err);
	}
	prec_definitions_number(ctx->defs, PREC_FACT_CPU_COUNT, &online);
	prec_definitions_number(ctx->defs, PREC_FACT_LOOKOUTS, &lookouts);
	sight->lacks_cpus = sight->cpus.count ? sight->cpus.count < online
					      : !per_task && counters < online &&
							was_given(ctx, " -C", " --cpu");
	bool has_cgroup =
		events->items[index].cgroup || (!per_task && was_given(ctx, " -G", " --cgroup"));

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
			   (unsigned long long)ctx->uncertain_waits, why))
		return -1;
	return DETAIL_PROBLEM(ctx, err, PROBLEM_WARNING, parted_calls, NULL, ctx->parted_calls,
			      "%llu system calls have a row for each end, and no duration: %s",
			      (unsigned long long)ctx->parted_calls, why);
}
