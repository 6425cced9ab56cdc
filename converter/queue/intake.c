#include "converter/queue/intake.h"

/* Give a forked child rows for the mappings that a sample points to. */
static int own_mappings(struct machine *machine, struct process *process,
			const struct prec_sample *sample, struct prec_error *err)
{
	if (sample->fields & PERF_SAMPLE_IP &&
	    machine_own_mapping(machine, process, sample->ip, err))
		return -1;
	return sample->fields & PERF_SAMPLE_ADDR
		       ? machine_own_mapping(machine, process, sample->addr, err)
		       : 0;
}

static int take_sample(struct machine_intake *intake, const struct prec_record *record,
		       const struct task **ret, struct prec_error *err)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const struct prec_sample *sample = &record->sample;
	struct conversion *c = intake->conversion;
	struct task *task = intake->last_task;

	if (!(sample->fields & PERF_SAMPLE_TID))
		return 0;
	if (!task || task->tid != sample->tid || task->pid != sample->pid || task->exited) {
		task = machine_thread(&c->machine, sample->pid, sample->tid,
				      mode == PERF_RECORD_MISC_USER ? record->time : 0, err);
		if (!task || machine_own_space(&c->machine, task->process, err))
			return -1;
	}
	*ret = intake->last_task = task;
	if (task->process->borrows_mappings &&
	    own_mappings(&c->machine, task->process, sample, err))
		return -1;
	if (task->comm)
		return 0;
	if (!task->announced && mode == PERF_RECORD_MISC_KERNEL)
		task->early_samples++;
	struct event_total *total = &c->events[record->event];

	*(task->announced ? &total->nameless : &total->unannounced) += 1;
	return 0;
}

static bool takes_thread_off_cpu(const struct prec_record *record)
{
	const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	return (record->type == PERF_RECORD_SWITCH ||
		record->type == PERF_RECORD_SWITCH_CPU_WIDE) &&
	       record->misc & PERF_RECORD_MISC_SWITCH_OUT &&
	       (record->sample.fields & needed) == needed && record->sample.tid > 0;
}

static int take_sideband(struct machine_intake *intake, const struct prec_record *record,
			 const struct task **ret, struct prec_error *err)
{
	struct machine *machine = &intake->conversion->machine;
	bool is_waiting = record->type == PREC_RECORD_WAITING;
	int32_t pid = is_waiting ? record->sideband.pid : record->sample.pid;
	int32_t tid = is_waiting ? record->sideband.tid : record->sample.tid;

	intake->last_task = NULL;
	if (!is_waiting && !takes_thread_off_cpu(record))
		return machine_apply(machine, record, err);
	*ret = machine_find_thread(machine, tid);
	if (!*ret || !(*ret)->exited)
		*ret = machine_thread(machine, pid, tid, 0, err);
	return *ret ? 0 : -1;
}

int intake_record(struct machine_intake *intake, const struct prec_record *record,
		  struct record_origin *ret, struct prec_error *err)
{
	const struct machine *machine = &intake->conversion->machine;
	const struct task *task = NULL;

	if (record->type == PERF_RECORD_SAMPLE ? take_sample(intake, record, &task, err)
					       : take_sideband(intake, record, &task, err))
		return -1;
	*ret = (struct record_origin){
		.task = task,
		.comm = task ? task->comm : NULL,
		.has_exited = task && task->exited,
		.thread_count = (uint32_t)machine->thread_count,
	};
	if (!intake->probed.arch || !task || record->type != PERF_RECORD_SAMPLE)
		return 0;
	return probed_follow(&intake->probed,
			     &intake->conversion->recording->defs.events.items[record->event],
			     record, task, &ret->probed_pc, err);
}
