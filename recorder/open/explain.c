/*
 * Why the kernel refused an event. One errno has many causes, so each guess is checked against
 * the limit itself, or by a trial that differs in just that respect.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "libformat/cli/message.h"
#include "recorder/open/opener.h"
#include "recorder/system/perf_event.h"
#include "recorder/system/pseudofs.h"

/* Descriptors that the rest of rec needs: standard streams, the output, files that it reads. */
#define OTHER_DESCRIPTORS 24

#define CAUSE(...) prec_error_set(err, PREC_ERROR_SYSTEM, 0, __VA_ARGS__)

static int explain_descriptor_limit(const struct counters *counters, size_t extra,
				    struct prec_error *err)
{
	size_t needed = counters->count + extra + OTHER_DESCRIPTORS;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	/* It has run out although they would fit, as others were open when it started. */
	if (needed <= limit.rlim_max)
		needed += limit.rlim_max;
	CAUSE("rec needs %zu descriptors, one for each event, CPU and thread, but the limit is %llu",
	      needed, (unsigned long long)limit.rlim_max);
	return advise(err, "raise it, with ulimit -n %zu as root, or watch fewer threads or CPUs%s",
		      needed,
		      options_take_descendants(counters->plan->options) ? "; -i leaves children out"
									: "");
}

/* It takes all that are allowed, since files of JIT code and those to embed are held open too. */
int reserve_descriptors(const struct counters *counters, size_t extra, struct prec_error *err)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return 0;
	if (!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
		limit.rlim_cur = limit.rlim_max;
	if (counters->count + extra + OTHER_DESCRIPTORS > limit.rlim_cur)
		return explain_descriptor_limit(counters, extra, err);
	return 0;
}

static int explain_paranoid(const char *what, int level_needed, struct prec_error *err)
{
	if (kernel_paranoid_level() <= level_needed) {
		CAUSE("not permitted to %s, although kernel.perf_event_paranoid is %ld", what,
		      kernel_paranoid_level());
		return advise(err, "a security module may forbid it: see the kernel's log");
	}
	CAUSE("not permitted to %s, since kernel.perf_event_paranoid is %ld", what,
	      kernel_paranoid_level());
	return advise(err, "run rec as root, or: sudo sysctl kernel.perf_event_paranoid=%d",
		      level_needed);
}

/* Not even the plainest event opens. */
static int explain_total_refusal(int error, struct prec_error *err)
{
	long level = kernel_paranoid_level();

	if (error == EACCES && level > 2)
		return explain_paranoid("use perf events", 2, err);
	if (error != EACCES && prctl(PR_GET_SECCOMP) > 0) {
		CAUSE("a seccomp filter, as containers have, forbids perf_event_open");
		return advise(
			err,
			"start the container with --cap-add PERFMON (or SYS_ADMIN) or --security-opt seccomp=unconfined, or run rec on the host with -p or -G");
	}
	if (error == ENOSYS || error == ENODEV || error == ENOENT) {
		CAUSE("this kernel has no perf events");
		return advise(
			err,
			"it takes one built with CONFIG_PERF_EVENTS; some sandboxes, such as gVisor, have none");
	}
	prec_error_set(
		err, PREC_ERROR_SYSTEM, error,
		"perf_event_open refuses every event, although kernel.perf_event_paranoid is %ld",
		level);
	return advise(
		err,
		"a security module such as SELinux or AppArmor may forbid it: see the kernel's log");
}

static int explain_denial(const struct event *event, const struct open_refusal *refusal,
			  struct prec_error *err)
{
	const struct prec_attr *attr = &event->attr;
	char what[256];

	if (event->is_probe || attr->namespaces) {
		CAUSE("not permitted to %s", event->is_probe ? "set probes" : "record namespaces");
		return advise(
			err,
			"run rec as root, since no value of kernel.perf_event_paranoid allows it");
	}
	if (kernel_try_plain(refusal->tid, refusal->cpu)) {
		if (refusal->tid < 0)
			return explain_paranoid("watch whole CPUs or cgroups", 0, err);
		CAUSE("not permitted to watch thread %d, which is another user's or is not dumpable",
		      (int)refusal->tid);
		return advise(err, "run rec as root or as that user");
	}
	if (event->tracepoint && !kernel_mode_is_forbidden() && geteuid() == 0) {
		CAUSE("the kernel does not let even root use tracepoint %s", event->tracepoint);
		return advise(
			err,
			"in a container, add --cap-add PERFMON; otherwise the kernel is locked down, or a security module forbids it");
	}
	if (event->tracepoint && (refusal->error == EPERM || kernel_mode_is_forbidden())) {
		snprintf(what, sizeof(what), "use tracepoint %s", event->tracepoint);
		return explain_paranoid(what, attr->sample_type & PERF_SAMPLE_RAW ? -1 : 1, err);
	}
	if (kernel_mode_is_forbidden()) {
		if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
			return explain_paranoid("record physical addresses", 1, err);
		snprintf(what, sizeof(what), "watch %s in the kernel", event->name);
		return explain_paranoid(what, 1, err);
	}
	if (refusal->error == EPERM && attr->sample_regs_intr) {
		CAUSE("the kernel is locked down, and does not show its registers");
		return advise(err, "use --user-regs in place of --intr-regs");
	}
	prec_error_set(err, PREC_ERROR_SYSTEM, refusal->error, "cannot open %s", event->name);
	return advise(
		err,
		"if rec already runs as root, see the kernel's log for a security module's refusal");
}

static bool opens_for_counting(const struct event *event, const struct open_refusal *refusal)
{
	const struct prec_attr *attr = &event->attr;
	struct prec_attr counting = {
		.type = attr->type,
		.size = attr->size,
		.disabled = true,
		.config = attr->config,
		.config1 = attr->config1,
		.config2 = attr->config2,
		.config3 = attr->config3,
		.config4 = attr->config4,
		.bp_type = attr->bp_type,
		.exclude_user = attr->exclude_user,
		.exclude_kernel = attr->exclude_kernel,
		.exclude_hv = attr->exclude_hv,
	};

	return !event->is_probe && !kernel_try(&counting, refusal->tid, refusal->cpu);
}

/* The event exists, but not with all that was asked of its samples. */
static int explain_sampling(const struct event *event, const struct open_refusal *refusal,
			    struct prec_error *err)
{
	const struct prec_attr *attr = &event->attr;
	struct prec_attr trial = *attr;

	trial.sample_regs_user = trial.sample_regs_intr = 0;
	trial.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR);
	if (attr->branch_sample_type) {
		CAUSE("%s cannot record those branches", event->name);
		return advise(
			err,
			"-b, -j and --call-graph lbr need a hardware event on a CPU with branch records, which virtual machines seldom have");
	}
	if (trial.sample_type != attr->sample_type &&
	    !kernel_try(&trial, refusal->tid, refusal->cpu)) {
		CAUSE("%s cannot record those registers", event->name);
		return advise(err, "ask for general registers only");
	}
	if (!event_is_in_software(event) && attr->use_clockid && attr->clockid != CLOCK_MONOTONIC &&
	    attr->clockid != CLOCK_MONOTONIC_RAW) {
		CAUSE("%s is a hardware event, which cannot use that clock", event->name);
		return advise(err, "use -k monotonic or -k monotonic_raw");
	}
	CAUSE("%s can be counted, but not sampled", event->name);
	return advise(err, "use --stat, or read it with a leader's samples: -e '{cpu-clock,%s}:S'",
		      event->name);
}

static int explain_breakpoint(const struct event *event, int error, struct prec_error *err)
{
	if (error == ENOSPC) {
		CAUSE("no debug register is left for %s", event->name);
		return advise(err, "most CPUs have four, which debuggers use too");
	}
	CAUSE("the CPU cannot set the breakpoint %s", event->name);
	return advise(
		err,
		"the length must be 1, 2, 4 or 8 and divide the address; x goes with neither r nor w; and x86 has no r without w");
}

int explain_probe(const struct event *event, int error, struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_SYSTEM, error, "cannot set the probe %s", event->name);
	return advise(err, "the place must be the start of an instruction%s",
		      !event_is_uprobe(event) ? ", in a function that /proc/kallsyms lists"
					      : ", and a number is an offset in the file");
}

int explain_filter(const struct event *event, int error, struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_SYSTEM, error, "the kernel refuses the filter '%s' for %s",
		       event->filter, event->name);
	if (!event->is_tracer)
		return advise(
			err,
			"a filter compares the tracepoint's fields, as in 'fd == 1 && count > 100'; they are listed in its format file in tracefs");
	if (event->attr.exclude_kernel && !strchr(event->filter, '@'))
		return advise(
			err,
			"a filter without `@ FILE` is in the kernel, which this event leaves out");
	return advise(
		err,
		"not every tracer has every kind of filter: Intel PT has only `filter` and `tracestop`, each with a size");
}

/* The kernel's answer is that it cannot do this, whoever asks. */
static int explain_unsupported(const struct counters *counters, const struct open_refusal *refusal,
			       struct prec_error *err)
{
	const struct event *event = &counters->plan->events.items[refusal->event];
	const struct prec_attr *attr = &event->attr;
	long limit = kernel_setting("perf_event_max_sample_rate", 0);

	if (refusal->error == EINVAL && attr->freq && limit > 0 &&
	    attr->sample_freq > (uint64_t)limit) {
		CAUSE("%" PRIu64 " Hz is above the kernel's limit of %ld", attr->sample_freq,
		      limit);
		return advise(err, "sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
			      attr->sample_freq);
	}
	if (event->leader != refusal->event && !event->is_probe &&
	    !kernel_try(attr, refusal->tid, refusal->cpu)) {
		CAUSE("%s does not fit in the group of %s", event->name,
		      counters->plan->events.items[event->leader].name);
		return advise(err,
			      "make the group smaller, or add :W after it to let it fall apart");
	}
	if (attr->sample_period && opens_for_counting(event, refusal))
		return explain_sampling(event, refusal, err);
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return explain_breakpoint(event, refusal->error, err);
	if (event->is_probe)
		return explain_probe(event, refusal->error, err);
	if (errno_means_no_such_event(refusal->error) && !event_is_in_software(event)) {
		CAUSE("this machine has no counter for %s%s", event->name,
		      attr->branch_sample_type ? " with branch records" : "");
		return advise(
			err,
			"rec --list shows what it has; a virtual machine often has no hardware events");
	}
	if (counters->opener->states[refusal->event].left_kernel) {
		CAUSE("%s cannot be limited to user space, and kernel.perf_event_paranoid is %ld",
		      event->name, kernel_paranoid_level());
		return advise(err, "run rec as root, or: sudo sysctl kernel.perf_event_paranoid=1");
	}
	prec_error_set(err, PREC_ERROR_SYSTEM, refusal->error, "the kernel refuses %s",
		       event->name);
	if (!event_is_in_software(event) &&
	    (attr->exclude_user || attr->exclude_kernel || attr->exclude_idle))
		return advise(err, "some PMUs take no modifiers: try it without");
	return advise(err, "rec --dry-run shows what was asked of it");
}

int explain_refusal(const struct counters *counters, const struct open_refusal *refusal,
		    struct prec_error *err)
{
	const struct event *event = &counters->plan->events.items[refusal->event];
	int error = refusal->error, plain_error;

	if (error == EMFILE)
		return explain_descriptor_limit(
			counters, counters->opener->per_thread + OTHER_DESCRIPTORS, err);
	if (error == ENOMEM || error == ENFILE)
		return prec_fail_os(err, error, "cannot open %s", event->name);
	plain_error = kernel_try_plain(0, CPU_ANY);
	if (plain_error)
		return explain_total_refusal(plain_error, err);

	switch (error) {
	case EACCES:
	case EPERM:
		return explain_denial(event, refusal, err);
	case EOVERFLOW:
		CAUSE("call chains of %d frames are above the kernel's limit of %ld",
		      event->attr.sample_max_stack, kernel_setting("perf_event_max_stack", 0));
		return advise(err, "sudo sysctl kernel.perf_event_max_stack=%d",
			      event->attr.sample_max_stack);
	case EBUSY:
		CAUSE("another program has the PMU of %s to itself", event->name);
		if (event->is_tracer)
			return advise(
				err,
				"a thread or a CPU can have only one tracer, and some CPUs cannot trace while any program records branches (-b, -j or --call-graph lbr)");
		return advise(err, "stop that program, or use -e cpu-clock");
	default:
		return explain_unsupported(counters, refusal, err);
	}
}
