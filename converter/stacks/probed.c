#include "converter/stacks/probed.h"

#include "converter/stacks/request.h"
#include "converter/unwind/target.h"

/* x86's. On arm64 a breakpoint leaves the program counter alone, and a slot is one instruction. */
#define BREAKPOINT_BYTES 1
#define SLOT_BYTES 128

static uint64_t user_pc(const struct probed_places *probed, const struct prec_record *record)
{
	const struct prec_sample *sample = &record->sample;
	const struct prec_regs *regs = &sample->regs_user;
	struct prec_words chain = prec_sample_user_chain(sample);
	const struct unwind_target *target =
		sample->fields & PERF_SAMPLE_REGS_USER && regs->abi
			? unwind_target_for_sample(probed->arch, regs->abi, regs->mask)
			: NULL;
	uint64_t pc = space_of_sample(record) == SPACE_USER ? sample->ip : 0;

	if (chain.count > 1)
		pc = prec_word(chain, 1);
	else if (target)
		prec_regs_get(regs, target->perf_pc, &pc);
	return pc;
}

void probed_begin(struct probed_places *probed, const struct prec_definitions *defs)
{
	for (size_t i = 0; i < defs->events.count; i++)
		if (probed_by(&defs->events.items[i]))
			probed->arch = prec_definitions_fact(defs, PREC_FACT_ARCH);
	probed->is_x86 = probed->arch && strstr(probed->arch, "86");
}

int probed_follow(struct probed_places *probed, const struct prec_event *event,
		  const struct prec_record *record, const struct task *task, uint64_t *ret,
		  struct prec_error *err)
{
	const struct process *process = task->process;
	uint64_t *last = prec_map_insert(&probed->last_hit, (uint32_t)task->tid);
	bool is_hit = probed_by(event);

	*ret = 0;
	if (!last ||
	    (is_hit && !prec_map_insert(&probed->places, process_key(process, record->sample.ip))))
		return prec_fail_memory(err);
	if (is_hit) {
		*last = record->sample.ip;
		return 0;
	}
	uint64_t pc = user_pc(probed, record);

	if (*last && probed_is_page(space_find(process->space, pc)))
		*ret = *last + (probed->is_x86 ? pc % SLOT_BYTES : 0);
	else if (probed->is_x86 && space_of_sample(record) == SPACE_KERNEL &&
		 prec_map_find(&probed->places, process_key(process, pc - BREAKPOINT_BYTES)) &&
		 !prec_map_find(&probed->places, process_key(process, pc)))
		*ret = pc - BREAKPOINT_BYTES;
	return 0;
}

void probed_free(struct probed_places *probed)
{
	prec_map_free(&probed->places);
	prec_map_free(&probed->last_hit);
}
