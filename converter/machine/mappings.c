/* Follows address spaces: a new mapping replaces whatever it overlaps, from its time on. */
#include "converter/machine/internal.h"

#include <stdlib.h>

#include "libformat/record/mapping.h"

/* A new mapping like @model. NULL on failure. */
static struct mapping *add_mapping(struct machine *machine, const struct mapping *model,
				   uint64_t time_ns, struct prec_error *err)
{
	struct mapping *mapping = NULL;

	if (machine->mapping_count == MACHINE_MAX_MAPPINGS) {
		prec_error_set(err, PREC_ERROR_LIMIT, 0, "the recording has more than %d mappings",
			       MACHINE_MAX_MAPPINGS);
		prec_error_remedy(err, "record in pieces, with --switch-output");
		return NULL;
	}
	if (prec_grow(machine->mappings, machine->mapping_capacity, machine->mapping_count + 1))
		mapping = malloc(sizeof(*mapping));
	if (!mapping) {
		(void)prec_fail_memory(err);
		return NULL;
	}
	*mapping = *model;
	mapping->number = (uint32_t)machine->mapping_count + 1;
	mapping->start_ns = time_ns;
	mapping->end_ns = TIME_UNKNOWN;
	mapping->ended = false;
	machine->mappings[machine->mapping_count++] = mapping;
	return mapping;
}

static void end_mapping(struct mapping *mapping, uint64_t time_ns)
{
	mapping->ended = true;
	mapping->end_ns = time_ns;
}

uint64_t machine_mapping_end(const struct mapping *mapping)
{
	return mapping->ended || !mapping->process ? mapping->end_ns : mapping->process->end_ns;
}

static bool is_of_kind(const struct mapping *mapping, enum sym_kind kind)
{
	return mapping->binding.module && mapping->binding.module->kind == kind;
}

static int bind_jit_of_child(struct machine *machine, const struct process *child,
			     struct prec_error *err)
{
	const struct mapping *source = child->space->jit_source;
	struct sym_mapping description = {
		.path = source->path,
		.address = source->address,
		.size = source->last - source->address + 1,
		.file_offset = source->file_offset,
		.time_ns = child->start_ns,
		.pid = child->pid,
		.process_start_ns = child->start_ns,
		.inherited = child->space->jit.module,
		.inherited_ns = child->borrowed_ns,
	};

	return machine->binder.bind(machine->binder.scope, &description, &child->space->jit, err);
}

/* Make *@mapping, which is in the unshared space of @process, that process's own. */
static int adopt(struct machine *machine, const struct process *process, struct mapping **mapping,
		 struct prec_error *err)
{
	if (!process || (*mapping)->process == process)
		return 0;
	struct mapping *copy = add_mapping(machine, *mapping, process->start_ns, err);

	if (!copy)
		return -1;
	copy->process = process;
	copy->binding = space_binding(process->space, copy);
	if (!space_remove(process->space, *mapping) || !space_add(process->space, copy))
		return prec_fail_memory(err);
	*mapping = copy;
	return 0;
}

/* All mappings for all children would cost the product of the two. */
int machine_own_space(struct machine *machine, struct process *process, struct prec_error *err)
{
	if (!process->borrows_space)
		return 0;
	if (!space_unshare(&process->space))
		return prec_fail_memory(err);
	struct space *space = process->space;

	space->generation = ++machine->last_generation;
	if (space->jit_source && bind_jit_of_child(machine, process, err))
		return -1;
	process->borrows_space = false;
	process->borrows_mappings =
		machine->copies + space->count >
		MACHINE_FREE_COPIES + MACHINE_COPIES_PER_PROCESS * machine->process_count;
	if (process->borrows_mappings)
		return 0;
	machine->copies += space->count;
	for (struct mapping *at = space_next(space, 0); at; at = space_after(space, at))
		if (adopt(machine, process, &at, err))
			return -1;
	return 0;
}

int machine_own_mapping(struct machine *machine, struct process *process, uint64_t address,
			struct prec_error *err)
{
	struct mapping *mapping = space_find(process->space, address);

	if (!mapping || mapping->process == process)
		return 0;
	return space_unshare(&process->space) ? adopt(machine, process, &mapping, err)
					      : prec_fail_memory(err);
}

static int add_piece(struct machine *machine, struct space *space, const struct mapping *model,
		     uint64_t time_ns, struct prec_error *err)
{
	struct mapping *piece = add_mapping(machine, model, time_ns, err);

	if (!piece)
		return -1;
	if (piece->is_jit &&
	    (!space->jit_source || prec_mapping_kind(piece->path) == PREC_MAPPING_JITDUMP)) {
		space->jit = piece->binding;
		space->jit_source = piece;
	}
	space->is_32_bit = piece->process && piece->process->is_32_bit;
	space->has_program |= piece->executable && is_of_kind(piece, SYM_KIND_FILE);
	return space_add(space, piece) ? 0 : prec_fail_memory(err);
}

/* Put @new, or with @is_unmap nothing, over its range, and keep what sticks out on either side. */
static int cover(struct machine *machine, struct space **owner, const struct mapping *new,
		 bool is_unmap, struct prec_error *err)
{
	if (!space_unshare(owner))
		return prec_fail_memory(err);
	struct space *space = *owner;
	struct mapping left = { 0 }, right = { 0 }, *old;
	/* A heap that grows is announced each time, and no address gets another name by it. */
	bool changes_names = is_unmap || new->binding.module;

	while ((old = space_next(space, new->address)) && old->address <= new->last) {
		/* One that is only borrowed, and goes as a whole, needs no row of its own. */
		bool is_own = !new->process || !new->process->borrows_mappings ||
			      old->process == new->process || old->address < new->address ||
			      old->last > new->last;

		if (is_own && adopt(machine, new->process, &old, err))
			return -1;
		if (!space_remove(space, old))
			return prec_fail_memory(err);
		changes_names |= old->binding.module != NULL;
		if (is_own)
			end_mapping(old, new->start_ns);
		if (old->address < new->address) {
			left = *old;
			left.last = new->address - 1;
		}
		if (old->last > new->last) {
			right = *old;
			right.file_offset += new->last + 1 - right.address;
			right.address = new->last + 1;
		}
	}
	if (changes_names)
		space->generation = ++machine->last_generation;
	if ((left.number && add_piece(machine, space, &left, new->start_ns, err)) ||
	    (!is_unmap && add_piece(machine, space, new, new->start_ns, err)))
		return -1;
	return right.number ? add_piece(machine, space, &right, new->start_ns, err) : 0;
}

/* As cover(), unless the same is there already: /proc and checkpoints repeat what is known. */
static int map(struct machine *machine, struct space **owner, const struct mapping *new,
	       struct prec_error *err)
{
	const struct mapping *old = space_find(*owner, new->address);

	if (old && old->address == new->address && old->last == new->last &&
	    old->file_offset == new->file_offset && old->path == new->path &&
	    old->executable == new->executable &&space_binding(*owner, old).module ==
		    new->binding.module)
		return 0;
	return cover(machine, owner, new, false, err);
}

/* Fill in what MMAP and KSYMBOL records have in common. */
static int describe(struct machine *machine, const struct prec_record *record, struct mapping *ret,
		    struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	size_t length = prec_mapping_path_length(body->name);
	bool deleted = body->name[length];
	int64_t text = prec_intern_add(&machine->texts, body->name, length);

	if (text < 0)
		return prec_fail_memory(err);
	*ret = (struct mapping){
		.address = body->address,
		.file_offset = body->pgoff,
		.start_ns = record->time,
		.path = (const char *)machine->texts.items[text].data,
		.executable = true,
		.deleted = deleted,
	};
	if (__builtin_add_overflow(body->address, body->length - 1, &ret->last))
		ret->last = UINT64_MAX;
	return 0;
}

static int bind(struct machine *machine, const struct prec_record *record, struct mapping *mapping,
		struct prec_error *err)
{
	struct sym_mapping description = sym_mapping_of(record);
	const struct process *process = mapping->process;

	mapping->executable = !description.data;
	if (process) {
		const struct mapping *old = space_find(process->space, mapping->address);

		description.was_jit = old && old->is_jit;
		description.process_start_ns = process->start_ns;
		description.is_first =
			mapping->executable && !(process->space && process->space->has_program);
	}
	return machine->binder.bind(machine->binder.scope, &description, &mapping->binding, err);
}

int machine_apply_mmap(struct machine *machine, const struct prec_record *record,
		       struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct mapping new;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) {
		machine->guest_mappings++;
		return 0;
	}
	if (!body->length)
		return 0;
	if (describe(machine, record, &new, err))
		return -1;
	if (mode == PERF_RECORD_MISC_KERNEL)
		return bind(machine, record, &new, err) ? -1
							: map(machine, &machine->kernel, &new, err);
	if (machine->open_holes)
		return 0;

	struct task *thread = machine_thread(machine, body->pid, body->tid, record->time, err);

	if (!thread || machine_own_space(machine, thread->process, err))
		return -1;
	new.process = thread->process;
	if (!strcmp(new.path, VDSO_PATH))
		thread->process->is_32_bit = new.address <= UINT32_MAX;
	if (bind(machine, record, &new, err))
		return -1;
	new.is_jit = is_of_kind(&new, SYM_KIND_JIT);
	return map(machine, &thread->process->space, &new, err);
}

int machine_apply_ksymbol(struct machine *machine, const struct prec_record *record,
			  struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;
	struct mapping new;

	if (!body->length || machine->open_holes)
		return 0;
	if (describe(machine, record, &new, err))
		return -1;
	if (body->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		const struct mapping *old = space_find(machine->kernel, new.address);

		if (!old || !is_of_kind(old, SYM_KIND_KSYMBOL))
			return 0;
		new.last = old->last;
		return cover(machine, &machine->kernel, &new, true, err);
	}
	if (machine->binder.bind_ksymbol(machine->binder.scope, body->name, body->address,
					 body->length, &new.binding, err))
		return -1;
	return map(machine, &machine->kernel, &new, err);
}

static void forget_process(struct process *process, uint64_t time_ns)
{
	struct space *space = process->space;
	bool has_any = !process->ended && !process->borrows_space;

	for (struct mapping *at = has_any ? space_next(space, 0) : NULL; at;
	     at = space_after(space, at))
		if (at->process == process)
			end_mapping(at, time_ns);
	space_release(space);
	process->space = NULL;
	process->borrows_space = false;
}

int machine_forget_mappings(struct machine *machine, uint64_t time_ns, struct prec_error *err)
{
	for (size_t i = 0; i < machine->process_count; i++)
		forget_process(machine->processes[i], time_ns);
	if (!space_unshare(&machine->kernel))
		return prec_fail_memory(err);
	struct space *kernel = machine->kernel;

	for (struct mapping *at = space_next(kernel, 0); at; at = space_after(kernel, at)) {
		if (!is_of_kind(at, SYM_KIND_KSYMBOL))
			continue;
		end_mapping(at, time_ns);
		if (!space_remove(kernel, at))
			return prec_fail_memory(err);
	}
	kernel->generation = ++machine->last_generation;
	return 0;
}
