/*
 * Why a profile may mislead: samples without names, stacks that are cut or stray, and samples that
 * cover little of the time. Each finding is a row of `problems`, and is printed if it is material.
 */
#include "converter/commit/commit.h"

#include <stdlib.h>

/* A finding is material from these shares of the samples on, if it is more than a stray few. */
enum {
	MATERIAL_PERCENT = 1,
	MATERIAL_FRAME_POINTER_PERCENT = 10,
	FEW_SAMPLES = 10,
	MAX_MODULES_PRINTED = 3,
};

#define USE_COPIES \
	"record with stack copies, which rec takes by default if the rate allows, and always with --call-graph pruned,16384 or dwarf"

/* Coverage is judged only where at least this many samples were to be expected. */
#define FEWEST_EXPECTED_SAMPLES 50

/* A function, or a module and the first of its functions to be counted. */
struct suspect {
	const struct sym_function *function;
	uint64_t samples;
	size_t order; /* Of arrival, which settles ties. */
};

struct ranking {
	struct prec_map numbers; /* By module or function: an index, plus 1. */
	struct suspect *items;
	size_t count, capacity;
	uint64_t total;
};

struct findings {
	struct ranking unnamed, no_frame_pointer; /* Of modules. */
	struct ranking gaps;			  /* Of functions. */
	uint64_t unmapped, unmapped_in_kernel, probed;
	uint64_t by_status[UNWIND_STATUS_COUNT];
};

static double percent(const struct conversion *c, uint64_t samples)
{
	return 100.0 * (double)samples / (double)c->samples;
}

static bool is_material(const struct conversion *c, uint64_t samples, unsigned least_percent)
{
	return samples && percent(c, samples) >= (samples < FEW_SAMPLES ? 50 : least_percent);
}

static enum problem_level level_of(const struct conversion *c, uint64_t samples)
{
	return is_material(c, samples, MATERIAL_PERCENT) ? PROBLEM_WARNING : PROBLEM_NOTE;
}

static bool count_under(struct ranking *counts, const void *key,
			const struct sym_function *function, uint64_t samples)
{
	uint64_t *number = prec_map_insert(&counts->numbers, (uintptr_t)key);

	if (!number || !prec_grow(counts->items, counts->capacity, counts->count + 1))
		return false;
	if (!*number) {
		counts->items[counts->count] = (struct suspect){ function, 0, counts->count };
		*number = ++counts->count;
	}
	counts->items[*number - 1].samples += samples;
	counts->total += samples;
	return true;
}

static int compare_most_first(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	if (a->samples != b->samples)
		return a->samples > b->samples ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static void sort_ranking(struct ranking *counts)
{
	if (counts->count)
		qsort(counts->items, counts->count, sizeof(*counts->items), compare_most_first);
}

static int gather(const struct conversion *c, struct findings *findings, struct prec_error *err)
{
	const struct code_catalog *catalog = &c->output->catalog;

	for (size_t i = 0; i < c->tallies.count; i++) {
		const struct tally *tally = &c->tallies.items[i];
		uint32_t innermost_id = catalog->function_of_frame[tally->frame_id];
		const struct sym_function *innermost = catalog_function(catalog, innermost_id);
		const struct sym_function *culprit = catalog_function(catalog, tally->culprit_id);
		uint32_t status = c->output->tree.stacks[tally->stack].status;

		if (tally->is_probed && status != UNWIND_COMPLETE) {
			findings->probed += tally->samples;
			status = UNWIND_NOT_TRIED;
		}
		findings->by_status[status] += tally->samples;
		if (!innermost)
			*(tally->in_kernel ? &findings->unmapped_in_kernel : &findings->unmapped) +=
				tally->samples;
		if (innermost && !innermost->name &&
		    !prec_map_find(&catalog->named_before, innermost_id) &&
		    !count_under(&findings->unnamed, innermost->module, innermost, tally->samples))
			return prec_fail_memory(err);
		if (culprit && status == UNWIND_NO_FRAME_POINTER &&
		    !count_under(&findings->no_frame_pointer, culprit->module, culprit,
				 tally->samples))
			return prec_fail_memory(err);
		if (culprit && status == UNWIND_GAP &&
		    !count_under(&findings->gaps, culprit, culprit, tally->samples))
			return prec_fail_memory(err);
	}
	sort_ranking(&findings->unnamed);
	sort_ranking(&findings->no_frame_pointer);
	sort_ranking(&findings->gaps);
	return 0;
}

static int write_unnamed(struct conversion *c, const struct ranking *unnamed,
			 struct prec_error *err)
{
	for (size_t i = 0; i < unnamed->count; i++) {
		const struct sym_module *module = unnamed->items[i].function->module;
		uint64_t samples = unnamed->items[i].samples;
		/* Many small modules can add up to much, so the largest speaks for them. */
		enum problem_level level = level_of(c, i ? samples : unnamed->total);
		const char *reason = module->reason ? module->reason
						    : "its symbols do not cover those addresses";
		bool adds_id = module->build_id && !strstr(reason, module->build_id);

		if (conversion_problem(c, err, i < MAX_MODULES_PRINTED ? level : PROBLEM_NOTE,
				       PREC_KIND(unnamed), module->name, samples,
				       "%.1f%% of samples have no function name in %s%s%s%s: %s",
				       percent(c, samples), module->name,
				       adds_id ? " (build id " : "",
				       adds_id ? module->build_id : "", adds_id ? ")" : "", reason))
			return -1;
	}
	return 0;
}

/* A finding that is only a share of the samples, with the text that follows "N% of". */
struct share {
	const char *kind, *subject;
	uint64_t samples;
	const char *text;
};

static int write_shares(struct conversion *c, const struct share *shares, size_t count,
			struct prec_error *err)
{
	for (const struct share *s = shares; s < shares + count; s++)
		if (s->samples &&
		    conversion_problem(c, err, level_of(c, s->samples), s->kind, s->subject,
				       s->samples, "%.1f%% of %s", percent(c, s->samples), s->text))
			return -1;
	return 0;
}

static int write_unknowns(struct conversion *c, const struct findings *findings,
			  struct prec_error *err)
{
	const struct share shares[] = {
		{ PREC_KIND(unmapped), NULL, findings->unmapped,
		  "samples are outside every known mapping, and so have no name; if records were lost, record with a larger -m" },
		{ PREC_KIND(unmapped_kernel), NULL, findings->unmapped_in_kernel,
		  "samples are in kernel code that the recording does not locate; record as root, or with kernel.kptr_restrict=0" },
		{ PREC_KIND(unannounced_thread), NULL,
		  c->unannounced_samples - c->machine.samples_entering_exec,
		  "samples are of threads whose start was not recorded, and have no comm; if records were lost, record with a larger -m" },
		{ PREC_KIND(unknown_comm), NULL, c->nameless_samples,
		  "samples have no comm, as the records that named their threads are missing" },
		{ PREC_KIND(deferred_chain_missing), NULL, c->unjoined_samples,
		  "samples lack their user frames, which the kernel deferred and which never followed" },
	};

	return write_shares(c, shares, PREC_COUNT_OF(shares), err);
}

static int write_cut_stacks(struct conversion *c, const struct findings *findings,
			    struct prec_error *err)
{
	static const char *const reasons[UNWIND_STATUS_COUNT] = {
		[UNWIND_STACK_CUT] =
			"stacks are cut where the stack copy ends, at its size or at a page that was never touched; build with frame pointers, or, unless the processes are brief, record a larger one, up to --call-graph pruned,65528 or --call-graph dwarf,65528",
		[UNWIND_NO_BINARY] =
			"stacks may be cut at code whose file is missing; supply it with --debug-dir or --symfs, or record with --embed",
		[UNWIND_NO_INFO] =
			"stacks are cut at code without unwind data; supply its debug file with --debug-dir, or build it with -fasynchronous-unwind-tables",
		[UNWIND_BAD_FRAME] =
			"stacks are cut at a return address outside all code, as where unwind data is wrong; rec's default, which has both stack copies and frame pointers, gets furthest",
		[UNWIND_OTHER_STACK] =
			"stacks lose callers where the thread moved to a signal stack or Go's system stack; only frame pointers lead back from there, so build with them, use Go 1.21 or later, and leave out --call-graph dwarf",
		[UNWIND_UNMAPPED] =
			"stacks are cut at an address outside every known mapping; if records were lost, record with a larger -m",
		[UNWIND_TOO_DEEP] =
			("stacks are cut at the limit on depth; raise kernel.perf_event_max_stack, or " USE_COPIES),
		[UNWIND_UNKNOWN_TARGET] =
			"stacks are cut as stack copies of this architecture cannot be unwound; record with --call-graph fp",
		[UNWIND_DROPPED_WORD] =
			"stacks are cut where unwinding needs a word that rec did not keep, as it is no address; --call-graph dwarf keeps them all",
		[UNWIND_BRANCHES_CUT] =
			("stacks are cut where the CPU's branch records end; " USE_COPIES),
	};
	const char *kind = PREC_KIND(cut_stacks);
	struct share shares[UNWIND_STATUS_COUNT + 1] = {
		[UNWIND_STATUS_COUNT] = { kind, "uretprobe", findings->probed,
					  "stacks lose callers at a function that has a uretprobe, as the kernel replaces its return address; record without that probe, or build with frame pointers and use Linux 6.11 or later" },
	};

	for (unsigned i = 0; i < UNWIND_STATUS_COUNT; i++)
		if (reasons[i])
			shares[i] = (struct share){ kind,
						    i == UNWIND_TOO_DEEP ? "max_stack"
									 : unwind_status_name(i),
						    findings->by_status[i], reasons[i] };
	return write_shares(c, shares, PREC_COUNT_OF(shares), err);
}

/* Any program has the odd sample in a prologue or in the loader, so a few never count. */
static bool spoils_chains(const struct conversion *c, const struct ranking *counts,
			  enum problem_level *level)
{
	*level = is_material(c, counts->total, MATERIAL_FRAME_POINTER_PERCENT) ? PROBLEM_WARNING
									       : PROBLEM_NOTE;
	return counts->total >= FEW_SAMPLES && is_material(c, counts->total, MATERIAL_PERCENT);
}

static int write_frame_pointers(struct conversion *c, const struct ranking *counts,
				struct prec_error *err)
{
	enum problem_level level;

	if (!spoils_chains(c, counts, &level))
		return 0;
	const struct sym_module *worst = counts->items[0].function->module;

	return conversion_problem(
		c, err, level, PREC_KIND(no_frame_pointers), worst->name, counts->total,
		"%.1f%% of stacks are cut at code built without frame pointers, %s %s; %s",
		percent(c, counts->total), counts->count > 1 ? "mostly in" : "in", worst->name,
		worst->kind == SYM_KIND_JIT
			? "have the runtime keep them (java -XX:+PreserveFramePointer, erl +JPperf true), or write unwind data (python -X perf_jit, from 3.13)"
			: USE_COPIES);
}

static int write_gaps(struct conversion *c, const struct ranking *counts, struct prec_error *err)
{
	enum problem_level level;

	if (!spoils_chains(c, counts, &level))
		return 0;
	const struct sym_function *worst = counts->items[0].function;
	const char *name = worst->name ? worst->name : worst->module->name;
	bool is_jit = worst->module->kind == SYM_KIND_JIT;

	return conversion_problem(
		c, err, is_jit ? PROBLEM_NOTE : level, PREC_KIND(skipped_callers), name,
		counts->total,
		"%.1f%% of stacks have a gap, where they skip the caller of a function that had no "
		"frame of its own, %s %s; %s",
		percent(c, counts->total), counts->count > 1 ? "most often in" : "in", name,
		is_jit ? "the runtime would have to write unwind data for that code" : USE_COPIES);
}

/* Nanoseconds of CPU time between an event's samples; 0 if it does not follow CPU time. */
static double sampling_interval(const struct prec_event *event)
{
	const struct prec_attr *attr = &event->attr;
	bool is_clock =
		attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						     attr->config == PERF_COUNT_SW_TASK_CLOCK);
	bool is_cycles = attr->type == PERF_TYPE_HARDWARE &&
			 (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;

	if (attr->freq && attr->sample_freq && (is_clock || is_cycles))
		return 1e9 / (double)attr->sample_freq;
	return is_clock && !attr->freq ? (double)attr->sample_period : 0;
}

/* The CPU time that @event should have covered, if the recorder measured it. */
static bool measured_time(const struct conversion *c, const struct prec_event *event, double *ret)
{
	uint64_t user_ns, system_ns;

	if (!prec_definitions_number(&c->recording->defs, PREC_FACT_USER_NS, &user_ns) ||
	    !prec_definitions_number(&c->recording->defs, PREC_FACT_SYSTEM_NS, &system_ns))
		return false;
	*ret = (event->attr.exclude_user ? 0 : (double)user_ns) +
	       (event->attr.exclude_kernel ? 0 : (double)system_ns);
	return true;
}

/* The lifetimes of threads that began and ended between two samples' time. */
static double short_lifetimes(const struct machine *machine, double interval_ns)
{
	double sum = 0;

	for (size_t i = 0; i < machine->thread_count; i++) {
		const struct task *thread = machine->threads[i];
		double lifetime = (double)(thread->end_ns - thread->start_ns);

		if (thread->start_ns && thread->end_ns && lifetime < interval_ns)
			sum += lifetime;
	}
	return sum;
}

/* Each new thread waits a whole period for its first sample, so brief ones are hardly seen. */
static int write_coverage(struct conversion *c, const struct details *details,
			  struct prec_error *err)
{
	const struct prec_events *events = &c->recording->defs.events;
	const struct prec_event *judged = NULL;
	double covered_ns = 0, used_ns;

	for (size_t i = 0; i < events->count; i++) {
		double interval_ns = sampling_interval(&events->items[i]);

		covered_ns += interval_ns * (double)c->events[i].samples;
		if (!judged && interval_ns > 0)
			judged = &events->items[i];
	}
	if (!judged || c->recording->status != PREC_COMPLETE)
		return 0;
	bool is_measured = measured_time(c, judged, &used_ns);

	if (!is_measured)
		used_ns = short_lifetimes(&c->machine, sampling_interval(judged));

	/* Losses have a warning of their own, with the opposite remedy. */
	double lost_ns = details_lost_time(details, sampling_interval(judged));

	if (used_ns < FEWEST_EXPECTED_SAMPLES * sampling_interval(judged) ||
	    2 * (covered_ns + lost_ns) > used_ns)
		return 0;
	return conversion_problem(
		c, err, PROBLEM_WARNING, PREC_KIND(low_coverage), judged->name, c->samples,
		"the samples cover only %.3f s of the %.3f s %s; threads that end "
		"within one period are missed, so raise -F, or record the CPUs with -a",
		covered_ns / 1e9, used_ns / 1e9,
		is_measured ? "of CPU time used" : "that brief threads lived");
}

static int write_guests(struct conversion *c, struct prec_error *err)
{
	if (!c->machine.guest_mappings)
		return 0;
	return conversion_problem(
		c, err, PROBLEM_NOTE, PREC_KIND(guest_mappings), NULL, c->machine.guest_mappings,
		"mappings of virtual machines are not followed; record inside the guest");
}

static int copy_problems(struct conversion *c, const struct prec_definitions *defs,
			 struct prec_error *err)
{
	for (size_t i = 0; i < defs->problem_count; i++) {
		const struct prec_problem *problem = &defs->problems[i];
		bool warns = prec_problem_is(problem, PREC_WARNS);

		if (conversion_problem(c, err, warns ? PROBLEM_WARNING : PROBLEM_NOTE,
				       problem->kind, problem->subject, problem->count, "%s",
				       problem->message))
			return -1;
	}
	return 0;
}

static void free_ranking(struct ranking *counts)
{
	prec_map_free(&counts->numbers);
	free(counts->items);
}

int diagnostics_write(struct conversion *c, const struct details *details, struct prec_error *err)
{
	struct findings findings = { 0 };
	struct prec_definitions of_symbols;

	sym_scope_take_problems(c->walker.resolver.scope, &of_symbols);
	bool failed = copy_problems(c, &c->recording->defs, err) || gather(c, &findings, err) ||
		      write_unnamed(c, &findings.unnamed, err) ||
		      write_unknowns(c, &findings, err) || write_cut_stacks(c, &findings, err) ||
		      write_frame_pointers(c, &findings.no_frame_pointer, err) ||
		      write_gaps(c, &findings.gaps, err) || write_coverage(c, details, err) ||
		      write_guests(c, err) || copy_problems(c, &of_symbols, err);

	prec_definitions_free(&of_symbols);
	free_ranking(&findings.unnamed);
	free_ranking(&findings.no_frame_pointer);
	free_ranking(&findings.gaps);
	return failed ? -1 : 0;
}
