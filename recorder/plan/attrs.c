/* From the options and each event's own terms and modifiers to the rest of its attr. */
#include "recorder/options/sampling.h"
#include "recorder/plan/steps.h"

/* In every sample and trailer, so that any record can be placed by itself. */
#define ALWAYS_SAMPLED                                                                  \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

#define BOTH_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

#define LBR_CALL_STACK                                                                            \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_CYCLES | \
	 PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_HW_INDEX)

/* What perf's own attr has had since Linux 5.13. */
#define USUAL_ATTR_BYTES 128

static void set_rate(const struct rec_options *options, struct event *event)
{
	struct prec_attr *attr = &event->attr;
	uint64_t period = event->overrides.period, frequency = event->overrides.frequency;
	bool is_trace = attr->type != PERF_TYPE_SOFTWARE && event_is_in_software(event);

	if (!period && !frequency) {
		period = options->period;
		frequency = options->frequency;
	}
	if (!period && !frequency)
		period = is_trace ? 1 : attr->sample_period;
	if (frequency == UINT64_MAX)
		frequency = kernel_setting("perf_event_max_sample_rate", DEFAULT_FREQUENCY);

	attr->freq = !period;
	attr->sample_period = period ? period : frequency ? frequency : DEFAULT_FREQUENCY;

	/*
	 * Asked for the period, the kernel samples every software event whatever the period is. A
	 * tracepoint sampled at each hit needs it though: some hits count for more than one.
	 */
	if (attr->freq || (attr->type == PERF_TYPE_TRACEPOINT && period == 1))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static bool is_pruned(enum call_graph_mode mode)
{
	return mode == CALL_GRAPH_DEFAULT || mode == CALL_GRAPH_PRUNED;
}

static struct call_graph call_graph_of(const struct rec_options *options, const struct event *event)
{
	struct call_graph graph = options->call_graph;
	const struct call_graph *own = &event->overrides.call_graph;

	if (event->overrides.has_call_graph) {
		graph.mode = own->mode;
		graph.defer = own->defer;
	} else if (own->stack_bytes && !is_pruned(graph.mode)) {
		graph.mode = CALL_GRAPH_DWARF;
	}
	if (own->stack_bytes)
		graph.stack_bytes = own->stack_bytes;
	if (own->max_stack)
		graph.max_stack = own->max_stack;

	/* Only hardware has branch records, and the off-CPU event is nothing without its stack. */
	if (event->off_cpu && (graph.mode == CALL_GRAPH_LBR || graph.mode == CALL_GRAPH_NONE))
		graph.mode = CALL_GRAPH_DEFAULT;
	return graph;
}

/* What a sample needs beside its chain for the user's part of the stack to be whole. */
static void set_unwinding(struct event *event, struct call_graph graph)
{
	uint64_t registers = unwinding_registers();
	bool is_default = graph.mode == CALL_GRAPH_DEFAULT;

	event->pruned = is_pruned(graph.mode);
	if (graph.mode == CALL_GRAPH_DWARF)
		event_ask_for_unwinding(event, registers | GENERAL_REGISTERS, COPIES_FIXED,
					graph.stack_bytes ? graph.stack_bytes
							  : DEFAULT_STACK_BYTES);
	else if (event->pruned && graph.stack_bytes)
		event_ask_for_unwinding(event, registers, COPIES_FIXED, graph.stack_bytes);
	else if (is_default && event->attr.write_backward)
		return; /* Each byte more would shorten the history that the ring holds. */
	else if (graph.mode == CALL_GRAPH_FP || (is_default && graph.max_stack))
		event_ask_for_unwinding(event, LINK_REGISTER, COPIES_NONE, 0);
	else if (event->pruned)
		event_ask_for_unwinding(event, registers, COPIES_FITTED, DEFAULT_STACK_BYTES);
}

static int set_call_graph(const struct rec_options *options, struct event *event,
			  struct prec_error *err)
{
	struct call_graph graph = call_graph_of(options, event);
	struct prec_attr *attr = &event->attr;

	/* The function tracer may not fault, so it can read nothing of the user's. */
	bool kernel_only = options->kernel_callchains || event_is_function_tracer(event);

	if (graph.mode == CALL_GRAPH_NONE)
		return 0;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = graph.max_stack;
	attr->exclude_callchain_kernel = options->user_callchains || attr->exclude_kernel ||
					 (event->overrides.user_chain_only && !kernel_only);
	attr->exclude_callchain_user = kernel_only || graph.mode == CALL_GRAPH_DWARF;
	/* A wait that never ends would never get its chain. */
	attr->defer_callchain = attr->defer_output =
		graph.defer && !attr->exclude_callchain_user && !event->off_cpu;
	if (!kernel_only)
		set_unwinding(event, graph);
	if (graph.mode == CALL_GRAPH_LBR) {
		if (attr->branch_sample_type)
			return refuse(err,
				      "%s cannot have both lbr call graphs and a branch filter",
				      event->name);
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = LBR_CALL_STACK;
	}
	return 0;
}

static void set_sample_contents(const struct rec_options *o, struct event *event)
{
	struct prec_attr *attr = &event->attr;
	uint64_t branches = event->overrides.has_branch_type ? event->overrides.branch_sample_type
							     : o->branch_sample_type;
	uint64_t user_regs = event->has_no_registers ? 0 : o->user_regs;
	uint64_t intr_regs = event->has_no_registers ? 0 : o->intr_regs;
	const struct {
		bool wanted;
		uint64_t bits;
	} contents[] = {
		{ o->raw_samples || attr->type == PERF_TYPE_TRACEPOINT ||
			  event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT),
		  PERF_SAMPLE_RAW },
		{ o->data, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC },
		{ o->phys_data, PERF_SAMPLE_PHYS_ADDR },
		{ o->data_page_size, PREC_SAMPLE_DATA_PAGE_SIZE },
		{ o->code_page_size, PREC_SAMPLE_CODE_PAGE_SIZE },
		{ o->weight, PREC_SAMPLE_WEIGHT_STRUCT },
		{ o->transaction, PERF_SAMPLE_TRANSACTION },
		{ branches, PERF_SAMPLE_BRANCH_STACK },
		{ user_regs, PERF_SAMPLE_REGS_USER },
		{ intr_regs, PERF_SAMPLE_REGS_INTR },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(contents); i++) {
		if (contents[i].wanted)
			attr->sample_type |= contents[i].bits;
	}
	/* Told no level, the kernel would ask for the right to see the hypervisor's branches. */
	if (branches && !(branches & PERF_SAMPLE_BRANCH_PLM_ALL) && o->all_user) {
		branches |= PERF_SAMPLE_BRANCH_USER;
		attr->exclude_hv = true;
	}
	attr->branch_sample_type = branches;
	attr->sample_regs_user = event->asked_registers = user_regs;
	attr->sample_regs_intr = intr_regs;
}

static void set_sideband(const struct rec_options *options, struct prec_attr *attr)
{
	attr->mmap = attr->mmap2 = attr->build_id = true;
	attr->comm = attr->comm_exec = attr->task = true;
	attr->ksymbol = true;
	attr->bpf_event = !options->no_bpf_event;
	attr->mmap_data = options->data;
	attr->namespaces = options->namespaces;
	attr->cgroup = options->all_cgroups;
}

static int configure_sampling(const struct rec_options *options, struct event *event,
			      const struct event *sampler, struct prec_error *err)
{
	struct prec_attr *attr = &event->attr;

	attr->sample_type = ALWAYS_SAMPLED | (options->all_cgroups ? PERF_SAMPLE_CGROUP : 0);
	attr->read_format = BOTH_TIMES | PERF_FORMAT_ID | PREC_FORMAT_LOST;
	attr->sample_id_all = true;
	if (event->sideband_only) {
		attr->sample_period = 1;
		attr->sample_type |= event->tracepoint ? PERF_SAMPLE_RAW : 0;
		if (!event->lookout)
			set_sideband(options, attr);
		if (event->lookout == LOOKOUT_KERNEL_CODE) {
			attr->text_poke = true;
			attr->ksymbol =
				options_target_is_tasks(options); /* Or the tracker has all. */
		}
		return 0;
	}
	attr->write_backward = event_is_overwritten(event->only_counts ? sampler : event, options);
	if (event->is_tracer)
		return 0;
	if (event->only_counts) {
		attr->sample_period = 0;
		return 0;
	}
	attr->wakeup_events = options->no_buffering;
	set_rate(options, event);
	if (event->traces_calls || event->takes_notes)
		attr->sample_type |= PERF_SAMPLE_RAW;
	else if (!event->off_cpu)
		set_sample_contents(options, event);
	if (set_call_graph(options, event, err))
		return -1;

	if (event->overrides.sample_read || sampler->overrides.sample_read)
		attr->sample_type |= PERF_SAMPLE_READ;
	if (event != sampler && sampler->overrides.sample_read) {
		/* The sampler's samples carry the members' values; they take none of their own. */
		attr->freq = false;
		attr->sample_period = 0;
		attr->write_backward = sampler->attr.write_backward;
	}
	return 0;
}

static void set_privilege(const struct rec_options *options, struct event *event)
{
	if (event_is_helper(event) || event->off_cpu || event->overrides.sees_all ||
	    (!options->all_user && !options->all_kernel))
		return;
	event->attr.exclude_kernel = options->all_user;
	event->attr.exclude_user = options->all_kernel;
	event->overrides.has_privilege = true;
}

static int configure_event(const struct rec_options *options, struct event_list *list, size_t index,
			   struct prec_error *err)
{
	struct event *event = &list->items[index];
	const struct event *leader = &list->items[event->leader];
	bool grouped = event != leader || event_list_group_size(list, index) > 1;
	struct prec_attr *attr = &event->attr;

	set_privilege(options, event);
	if (event->overrides.precise_max)
		attr->precise_ip = 3;
	attr->inherit = leader->overrides.has_inherit ? leader->overrides.inherit
						      : !options->no_inherit && !event->takes_notes;
	attr->disabled = event == leader;
	attr->enable_on_exec = event == leader && !event->cpu_wide &&
			       options_target_is_command(options) &&
			       (!options->delay_ms || event->sideband_only);
	if (event->overrides.has_inherit && event->overrides.inherit != attr->inherit)
		return refuse(
			err, "%s inherits or not as its group's leader does; give the term to that",
			event->name);

	if (options->stat) {
		attr->sample_period = 0;
		attr->sample_type = PERF_SAMPLE_IDENTIFIER;
		attr->read_format = BOTH_TIMES;
	} else if (configure_sampling(options, event, event_list_sampler(list, event->leader),
				      err)) {
		return -1;
	}
	/* A CPU's counter has no children, and kernels before 6.12 refuse the pair. */
	if (event->cpu_wide && event_list_sampler(list, event->leader)->overrides.sample_read)
		attr->inherit = false;
	if (grouped && (options->stat || (attr->sample_type & PERF_SAMPLE_READ)))
		attr->read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	attr->size = prec_attr_needed_size(attr);
	if (attr->size < USUAL_ATTR_BYTES)
		attr->size = USUAL_ATTR_BYTES;

	if (!event->unit && event_is_clock(event)) {
		event->scale = 1e-6;
		return event_set_text(&event->unit, err, "msec");
	}
	return 0;
}

/* Whether the event runs wherever and whenever the target is watched. */
static bool covers_target(const struct rec_options *options, const struct event *event,
			  const struct cpu_map *wanted)
{
	return !event->off_cpu && !event->sideband_only && !event->overrides.has_inherit &&
	       !event->overrides.max_events &&
	       (event_is_in_software(event) || (event->is_default && !event->one_core_type)) &&
	       event->cpu_wide != options_target_is_tasks(options) &&
	       cpu_map_equal(&event->cpus, wanted);
}

/*
 * Switch records go with the samples if they can: then they pause with them, keep to their CPUs
 * and cgroups, and cannot crowd out the mappings. The tracker is the last resort.
 */
static void ask_for_switches(struct event_plan *plan, const struct cpu_map *wanted)
{
	struct event_list *list = &plan->events;
	const struct event *last = NULL;

	for (size_t i = 0; i < list->count; i++) {
		struct event *event = &list->items[i];
		bool covered = false;

		for (const struct event *other = list->items; last && other <= last; other++)
			covered |= other->attr.context_switch &&
				   (!other->cgroup || !event->cgroup ||
				    strcmp(other->cgroup, event->cgroup) == 0);
		if (event->sideband_only
			    ? !last
			    : !covered && covers_target(plan->options, event, wanted)) {
			event->attr.context_switch = true;
			last = event;
		}
	}
}

/*
 * Only switch records tell whose trace a CPU's ring holds. They must not stop when the tracer does,
 * as in a pause or with a full ring, so the tracker has them, and they serve the options too. But
 * a flight recorder stores only what is in its overwritten rings, so there the tracer has them.
 */
static bool ask_for_switches_of_trace(struct event_plan *plan)
{
	struct event_list *list = &plan->events;
	const struct event *tracer = event_list_tracer(list);

	if (!tracer || tracer->is_uncore || plan->options->per_thread)
		return false;
	for (struct event *event = list->items; event < list->items + list->count; event++)
		event->attr.context_switch = tracer->attr.write_backward
						     ? event->is_tracer
						     : event->sideband_only && !event->lookout;
	return true;
}

/* The kernel tells how a tracer's ticks convert only for its own clock, which has no id. */
static void set_clock(struct event_plan *plan)
{
	if (plan->options->stat || event_list_tracer(&plan->events))
		return;
	for (size_t i = 0; i < plan->events.count; i++) {
		plan->events.items[i].attr.use_clockid = true;
		plan->events.items[i].attr.clockid = plan->options->clockid;
	}
}

int plan_configure_attrs(struct event_plan *plan, const struct cpu_map *wanted,
			 struct prec_error *err)
{
	set_clock(plan);
	for (size_t i = 0; i < plan->events.count; i++) {
		if (configure_event(plan->options, &plan->events, i, err))
			return -1;
	}
	if (!ask_for_switches_of_trace(plan) && options_want_switches(plan->options))
		ask_for_switches(plan, wanted);
	return 0;
}
