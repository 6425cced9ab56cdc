#include "converter/queue/intake.h"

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
	if (task->comm)
		return 0;
	if (!task->announced && mode == PERF_RECORD_MISC_KERNEL)
		task->early_samples++;
	*(task->announced ? &c->nameless_samples : &c->unannounced_samples) += 1;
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

	intake->last_task = NULL;
	if (!takes_thread_off_cpu(record))
		return machine_apply(machine, record, err);
	*ret = machine_find_thread(machine, record->sample.tid);
	if (!*ret || !(*ret)->exited)
		*ret = machine_thread(machine, record->sample.pid, record->sample.tid, 0, err);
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
	return 0;
}
