/*
 * Why a profile may mislead: samples without names, and stacks that are cut or stray. Each finding
 * is a row of `problems`, and is printed if it is material.
 */
#include "converter/commit/commit.h"
#include "converter/commit/portion.h"

#include <stdlib.h>
#include <sys/param.h>

/* A finding is material from these shares of an event's samples on. */
enum {
	MATERIAL_PERCENT = 1,
	MATERIAL_FRAME_POINTER_PERCENT = 10,
	MAX_MODULES_PRINTED = 3,
};

#define USE_COPIES \
	"record with stack copies, which rec takes by default if the rate allows, and always with --call-graph pruned,16384 or dwarf"

/* A function, or a module and the first of its functions to be counted. */
struct suspect {
	const struct sym_function *function;
	struct portion portion;
	size_t order; /* Of arrival, which settles ties. */
};

struct ranking {
	struct prec_map numbers; /* By module or function: an index, plus 1. */
	struct suspect *items;
	size_t count, capacity;
	struct portion total;
};

struct findings {
	struct ranking unnamed, no_frame_pointer; /* Of modules. */
	struct ranking gaps;			  /* Of functions. */
	struct portion unmapped, unmapped_in_kernel, probed;
	struct portion unannounced, nameless, unjoined;
	struct portion by_status[UNWIND_STATUS_COUNT];
	struct portions all;
};

static enum problem_level level_of(const struct portion *portion)
{
	return portion_is_material(portion, MATERIAL_PERCENT) ? PROBLEM_WARNING : PROBLEM_NOTE;
}

static bool count_under(struct portions *all, struct ranking *counts, const void *key,
			const struct sym_function *function, const struct tally *tally)
{
	uint64_t *number = prec_map_insert(&counts->numbers, (uintptr_t)key);

	if (!number || !prec_grow(counts->items, counts->capacity, counts->count + 1))
		return false;
	if (!*number) {
		counts->items[counts->count] = (struct suspect){ function, { 0 }, counts->count };
		*number = ++counts->count;
	}
	return portion_add(all, &counts->items[*number - 1].portion, tally->event,
			   tally->samples) &&
	       portion_add(all, &counts->total, tally->event, tally->samples);
}

static int compare_most_first(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	if (a->portion.percent != b->portion.percent)
		return a->portion.percent > b->portion.percent ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static void sort_ranking(struct ranking *counts)
{
	if (counts->count)
		qsort(counts->items, counts->count, sizeof(*counts->items), compare_most_first);
}

/* False if memory ran out, as with the next. */
static bool count_tally(const struct conversion *c, struct findings *f, const struct tally *tally)
{
	const struct code_catalog *catalog = &c->output->catalog;
	uint32_t innermost_id = catalog->function_of_frame[tally->frame_id];
	const struct sym_function *innermost = catalog_function(catalog, innermost_id);
	const struct sym_function *culprit = catalog_function(catalog, tally->culprit_id);
	uint32_t status = c->output->tree.stacks[tally->stack].status;

	if (!innermost &&
	    !portion_add(&f->all, tally->in_kernel ? &f->unmapped_in_kernel : &f->unmapped,
			 tally->event, tally->samples))
		return false;
	if (innermost && !innermost->name && !prec_map_find(&catalog->named_before, innermost_id) &&
	    !count_under(&f->all, &f->unnamed, innermost->module, innermost, tally))
		return false;
	if (status == UNWIND_COMPLETE)
		return true;
	if (tally->is_probed)
		return portion_add(&f->all, &f->probed, tally->event, tally->samples);
	if (culprit && status == UNWIND_NO_FRAME_POINTER)
		return count_under(&f->all, &f->no_frame_pointer, culprit->module, culprit, tally);
	if (culprit && status == UNWIND_GAP)
		return count_under(&f->all, &f->gaps, culprit, culprit, tally);
	return portion_add(&f->all, &f->by_status[status], tally->event, tally->samples);
}

/* Those of all events that had no name only as they entered an exec are taken from the first. */
static bool count_events(const struct conversion *c, struct findings *f)
{
	const struct prec_events *events = &c->recording->defs.events;
	uint64_t entering_exec = c->machine.samples_entering_exec, unjoined = c->unjoined_samples;

	for (size_t i = 0; i < events->count; i++) {
		const struct event_total *total = &c->events[i];
		uint64_t excused = MIN(entering_exec, total->unannounced);
		uint64_t deferred = events->items[i].attr.defer_callchain || i + 1 == events->count
					    ? MIN(unjoined, total->samples)
					    : 0;

		entering_exec -= excused;
		unjoined -= deferred;
		if (!portion_add(&f->all, &f->unannounced, i, total->unannounced - excused) ||
		    !portion_add(&f->all, &f->nameless, i, total->nameless) ||
		    !portion_add(&f->all, &f->unjoined, i, deferred))
			return false;
	}
	return true;
}

static int gather(const struct conversion *c, struct findings *findings, struct prec_error *err)
{
	portions_init(&findings->all, c);
	for (size_t i = 0; i < c->tallies.count; i++)
		if (!count_tally(c, findings, &c->tallies.items[i]))
			return prec_fail_memory(err);
	if (!count_events(c, findings))
		return prec_fail_memory(err);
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
		const struct portion *portion = &unnamed->items[i].portion;
		/* Many small modules can add up to much, so the largest speaks for them. */
		enum problem_level level = level_of(i ? portion : &unnamed->total);
		const char *reason = module->reason ? module->reason
						    : "its symbols do not cover those addresses";
		bool adds_id = module->build_id && !strstr(reason, module->build_id);

		if (conversion_problem(c, err, i < MAX_MODULES_PRINTED ? level : PROBLEM_NOTE,
				       PREC_KIND(unnamed), module->name, portion->samples,
				       "%s samples have no function name in %s%s%s%s: %s",
				       portion_text(portion).text, module->name,
				       adds_id ? " (build id " : "",
				       adds_id ? module->build_id : "", adds_id ? ")" : "", reason))
			return -1;
	}
	return 0;
}

/* A finding that is only a share of the samples, with the text that follows "N% of". */
struct share {
	const char *kind, *subject;
	const struct portion *portion;
	const char *text;
};

static int write_shares(struct conversion *c, const struct share *shares, size_t count,
			struct prec_error *err)
{
	for (const struct share *s = shares; s < shares + count; s++)
		if (s->portion && s->portion->samples &&
		    conversion_problem(c, err, level_of(s->portion), s->kind, s->subject,
				       s->portion->samples, "%s %s", portion_text(s->portion).text,
				       s->text))
			return -1;
	return 0;
}

static int write_unknowns(struct conversion *c, const struct findings *findings,
			  struct prec_error *err)
{
	const struct share shares[] = {
		{ PREC_KIND(unmapped), NULL, &findings->unmapped,
		  "samples are outside every known mapping, and so have no name; if records were lost, record with a larger -m" },
		{ PREC_KIND(unmapped_kernel), NULL, &findings->unmapped_in_kernel,
		  "samples are in kernel code that the recording does not locate; record as root, or with kernel.kptr_restrict=0" },
		{ PREC_KIND(unannounced_thread), NULL, &findings->unannounced,
		  "samples are of threads whose start was not recorded, and have no comm; if records were lost, record with a larger -m" },
		{ PREC_KIND(unknown_comm), NULL, &findings->nameless,
		  "samples have no comm, as the records that named their threads are missing" },
		{ PREC_KIND(deferred_chain_missing), NULL, &findings->unjoined,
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
		[UNWIND_STATUS_COUNT] = { kind, "uretprobe", &findings->probed,
					  "stacks lose callers at a function that has a uretprobe, as the kernel replaces its return address; record without that probe, or build with frame pointers and use Linux 6.11 or later" },
	};

	for (unsigned i = 0; i < UNWIND_STATUS_COUNT; i++)
		if (reasons[i])
			shares[i] = (struct share){ kind,
						    i == UNWIND_TOO_DEEP ? "max_stack"
									 : unwind_status_name(i),
						    &findings->by_status[i], reasons[i] };
	if (c->recording->defs.events.decoded)
		shares[UNWIND_BRANCHES_CUT].text =
			"stacks lack the callers from before the trace began, or before a gap in it";
	return write_shares(c, shares, PREC_COUNT_OF(shares), err);
}

/* Any program has the odd sample in a prologue or in the loader, so a few never count. */
static bool spoils_chains(const struct ranking *counts, enum problem_level *level)
{
	*level = portion_is_material(&counts->total, MATERIAL_FRAME_POINTER_PERCENT)
			 ? PROBLEM_WARNING
			 : PROBLEM_NOTE;
	return counts->total.samples >= FEW_SAMPLES &&
	       portion_is_material(&counts->total, MATERIAL_PERCENT);
}

static int write_frame_pointers(struct conversion *c, const struct ranking *counts,
				struct prec_error *err)
{
	enum problem_level level;

	if (!spoils_chains(counts, &level))
		return 0;
	const struct sym_module *worst = counts->items[0].function->module;

	return conversion_problem(
		c, err, level, PREC_KIND(no_frame_pointers), worst->name, counts->total.samples,
		"%s stacks are cut at code built without frame pointers, %s %s; %s",
		portion_text(&counts->total).text, counts->count > 1 ? "mostly in" : "in",
		worst->name,
		worst->kind == SYM_KIND_JIT
			? "have the runtime keep them (java -XX:+PreserveFramePointer, erl +JPperf true), or write unwind data (python -X perf_jit, from 3.13)"
			: USE_COPIES);
}

static int write_gaps(struct conversion *c, const struct ranking *counts, struct prec_error *err)
{
	enum problem_level level;

	if (!spoils_chains(counts, &level))
		return 0;
	const struct sym_function *worst = counts->items[0].function;
	const char *name = worst->name ? worst->name : worst->module->name;
	bool is_jit = worst->module->kind == SYM_KIND_JIT;

	return conversion_problem(
		c, err, is_jit ? PROBLEM_NOTE : level, PREC_KIND(skipped_callers), name,
		counts->total.samples,
		"%s stacks have a gap, where they skip the caller of a function that had no "
		"frame of its own, %s %s; %s",
		portion_text(&counts->total).text, counts->count > 1 ? "most often in" : "in", name,
		is_jit ? "the runtime would have to write unwind data for that code" : USE_COPIES);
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
		      write_gaps(c, &findings.gaps, err) || coverage_write(c, details, err) ||
		      write_guests(c, err) || copy_problems(c, &of_symbols, err);

	prec_definitions_free(&of_symbols);
	free_ranking(&findings.unnamed);
	free_ranking(&findings.no_frame_pointer);
	free_ranking(&findings.gaps);
	prec_map_free(&findings.all.counts);
	return failed ? -1 : 0;
}
