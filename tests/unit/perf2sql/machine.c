/* Processes, threads and address spaces over time, without any symbols behind them. */
#include "converter/machine/machine.h"
#include "tests/unit/unit.h"

static struct sym_module file = { .kind = SYM_KIND_FILE }, jit = { .kind = SYM_KIND_JIT };
static struct sym_module program = { .kind = SYM_KIND_KSYMBOL };

/* JIT code's bias tells which process it was bound for. */
static int bind(struct sym_scope *scope, const struct sym_mapping *mapping, struct sym_binding *ret,
		struct prec_error *err)
{
	(void)scope;
	(void)err;
	*ret = strcmp(mapping->path, "//anon") != 0
		       ? (struct sym_binding){ &file, mapping->address - mapping->file_offset }
		       : (struct sym_binding){ &jit, (uint64_t)mapping->pid };
	return 0;
}

static int bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t address, uint64_t size,
			struct sym_binding *ret, struct prec_error *err)
{
	(void)scope;
	(void)name;
	(void)size;
	(void)err;
	*ret = (struct sym_binding){ &program, address };
	return 0;
}

#define NEW_MACHINE ((struct machine){ .binder = { bind, bind_ksymbol, NULL } })

static void apply(struct machine *machine, uint64_t time, uint32_t type, uint16_t misc,
		  struct prec_sideband body)
{
	struct prec_record record = { .type = type, .misc = misc, .time = time, .sideband = body };
	struct prec_error err;

	ck_assert_int_eq(machine_apply(machine, &record, &err), 0);
}

static void task(struct machine *machine, uint64_t time, uint32_t type, int pid, int tid, int ppid)
{
	apply(machine, time, type, 0,
	      (struct prec_sideband){ .pid = pid, .tid = tid, .ppid = ppid, .ptid = ppid });
}

static void name(struct machine *machine, uint64_t time, int pid, const char *comm, bool is_exec)
{
	apply(machine, time, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
	      (struct prec_sideband){ .pid = pid, .tid = pid, .name = comm });
}

static void map(struct machine *machine, uint64_t time, int pid, uint64_t address, uint64_t length,
		uint64_t offset, const char *path)
{
	struct prec_sideband body = { .pid = pid,
				      .tid = pid,
				      .address = address,
				      .length = length,
				      .pgoff = offset,
				      .name = path };

	apply(machine, time, PERF_RECORD_MMAP2,
	      pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, body);
}

static const struct mapping *find(struct machine *machine, int tid, uint64_t address)
{
	struct process *process = machine_find_thread(machine, tid)->process;
	struct prec_error err;

	ck_assert_int_eq(machine_own_space(machine, process, &err), 0);
	return space_find(process->space, address);
}

TEST(a_child_has_the_mappings_that_its_parent_had_at_the_fork)
{
	struct machine machine = NEW_MACHINE;

	map(&machine, 1, 1, 0x1000, 0x1000, 0, "/before");
	map(&machine, 1, 1, 0x5000, 0x1000, 0, "//anon");
	task(&machine, 2, PERF_RECORD_FORK, 2, 2, 1);
	task(&machine, 3, PERF_RECORD_FORK, 3, 3, 2);
	map(&machine, 4, 1, 0x1000, 0x2000, 0, "/after");
	ck_assert_uint_eq(machine.mapping_count, 3);

	ck_assert_str_eq(find(&machine, 3, 0x1000)->path, "/before");
	ck_assert_uint_eq(find(&machine, 3, 0x1000)->start_ns, 3);
	ck_assert_uint_eq(machine_mapping_end(find(&machine, 3, 0x1000)), TIME_UNKNOWN);
	ck_assert_uint_eq(find(&machine, 3, 0x5000)->binding.bias, 3);
	ck_assert_ptr_null(find(&machine, 2, 0x2000));
	ck_assert_str_eq(find(&machine, 1, 0x1000)->path, "/after");
	machine_free(&machine);
}
END_TEST

TEST(exec_ends_every_thread_and_mapping_of_the_old_image)
{
	struct machine machine = NEW_MACHINE;

	name(&machine, 1, 1, "old", false);
	map(&machine, 1, 1, 0x1000, 0x1000, 0, "/old");
	task(&machine, 2, PERF_RECORD_FORK, 1, 2, 1);
	ck_assert_str_eq(machine_find_thread(&machine, 2)->comm, "old");
	name(&machine, 3, 1, "new", true);

	ck_assert_uint_eq(machine.process_count, 2);
	ck_assert_ptr_eq(machine.processes[1]->parent, machine.processes[0]);
	ck_assert_uint_eq(machine_find_thread(&machine, 2)->end_ns, 3);
	ck_assert_uint_eq(machine_mapping_end(machine.mappings[0]), 3);
	ck_assert_ptr_null(find(&machine, 1, 0x1000));
	machine_free(&machine);
}
END_TEST

TEST(a_process_lasts_as_long_as_any_thread)
{
	struct machine machine = NEW_MACHINE;

	name(&machine, 1, 1, "app", true);
	task(&machine, 2, PERF_RECORD_FORK, 1, 2, 1);
	task(&machine, 3, PERF_RECORD_EXIT, 1, 1, 0);
	task(&machine, 4, PERF_RECORD_EXIT, 1, 1, 0);
	ck_assert(!machine.processes[0]->ended);
	task(&machine, 5, PERF_RECORD_EXIT, 1, 2, 0);
	ck_assert_uint_eq(machine.processes[0]->end_ns, 5);
	ck_assert_uint_eq(machine.threads[0]->end_ns, 3);
	machine_free(&machine);
}
END_TEST

TEST(a_description_copies_no_mappings_and_repeats_nothing)
{
	struct machine machine = NEW_MACHINE;

	map(&machine, 0, 1, 0x1000, 0x1000, 0, "/parent");
	for (uint64_t time = 0; time < 3; time++) {
		apply(&machine, time, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC,
		      (struct prec_sideband){ .pid = 2, .tid = 2, .ppid = 1, .ptid = 1 });
		map(&machine, time, 2, 0x3000, 0x1000, 0, "/child");
	}
	ck_assert_ptr_null(find(&machine, 2, 0x1000));
	ck_assert_uint_eq(machine.process_count, 2);
	ck_assert_uint_eq(machine.mapping_count, 2);
	machine_free(&machine);
}
END_TEST

TEST(after_a_gap_only_what_is_said_again_is_believed)
{
	struct machine machine = NEW_MACHINE;
	struct prec_sideband bpf = { .address = 0x9000, .length = 16, .name = "bpf_prog" };

	name(&machine, 1, 1, "app", true);
	map(&machine, 1, 1, 0x1000, 0x1000, 0, "/before");
	map(&machine, 1, -1, 0x8000, 0x1000, 0, "[kernel.kallsyms]");
	apply(&machine, 1, PERF_RECORD_KSYMBOL, 0, bpf);
	apply(&machine, 2, PREC_RECORD_GAP_BEGIN, 0, (struct prec_sideband){ 0 });
	map(&machine, 3, 1, 0x2000, 0x1000, 0, "/during");
	name(&machine, 3, 1, "during", false);
	apply(&machine, 4, PREC_RECORD_GAP_END, 0, (struct prec_sideband){ 0 });

	ck_assert_ptr_null(machine_find_thread(&machine, 1)->comm);
	ck_assert_ptr_null(find(&machine, 1, 0x1000));
	ck_assert_ptr_null(find(&machine, 1, 0x2000));
	ck_assert_ptr_null(space_find(machine.kernel, 0x9000));
	ck_assert_ptr_nonnull(space_find(machine.kernel, 0x8000));
	map(&machine, 5, 1, 0x1000, 0x1000, 0, "/after");
	name(&machine, 5, 1, "after", false);
	ck_assert_str_eq(find(&machine, 1, 0x1000)->path, "/after");
	ck_assert_str_eq(machine_find_thread(&machine, 1)->comm, "after");
	machine_free(&machine);
}
END_TEST

TEST(kernel_code_comes_and_goes)
{
	struct machine machine = NEW_MACHINE;
	struct prec_sideband bpf = { .address = 0x9000, .length = 16, .name = "bpf_prog" };

	apply(&machine, 1, PERF_RECORD_KSYMBOL, 0, bpf);
	uint64_t generation = space_generation(machine.kernel);

	ck_assert_ptr_eq(space_find(machine.kernel, 0x900f)->binding.module, &program);
	bpf.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	apply(&machine, 2, PERF_RECORD_KSYMBOL, 0, bpf);
	ck_assert_ptr_null(space_find(machine.kernel, 0x9000));
	ck_assert_uint_ne(space_generation(machine.kernel), generation);
	machine_free(&machine);
}
END_TEST

enum {
	PROCESSES = 6,
	BYTES = 64
};

/* Against a model with an entry for each byte: its file offset, or 0. It lies at the very top. */
TEST_LOOP(random_mappings_and_forks_agree_with_a_model, 50)
{
	struct machine machine = NEW_MACHINE;
	uint64_t model[PROCESSES + 1][BYTES] = { 0 }, seed = _i, base = -(uint64_t)BYTES;

	for (int pid = 1; pid <= PROCESSES; pid++)
		name(&machine, 1, pid, "app", true);
	for (uint64_t time = 2; time < 200; time++) {
		int pid = 1 + (int)(unit_random(&seed) % PROCESSES), other = 1 + pid % PROCESSES;
		uint64_t start = unit_random(&seed) % BYTES, length = 1 + unit_random(&seed) % 20;

		if (unit_random(&seed) % 4) {
			map(&machine, time, pid, base + start, length, 1000 * time, "/file");
			for (uint64_t i = start; i < start + length && i < BYTES; i++)
				model[pid][i] = 1000 * time + i - start;
		} else {
			task(&machine, time, PERF_RECORD_FORK, pid, pid, other);
			memcpy(model[pid], model[other], sizeof(model[pid]));
		}
	}
	for (int pid = 1; pid <= PROCESSES; pid++) {
		for (uint64_t i = 0; i < BYTES; i++) {
			const struct mapping *found = find(&machine, pid, base + i);

			ck_assert_uint_eq(found ? base + i - found->binding.bias : 0,
					  model[pid][i]);
			ck_assert(!found || (!found->ended && found->process->pid == pid &&
					     base + i - found->address + found->file_offset ==
						     model[pid][i]));
		}
	}
	machine_free(&machine);
}
END_TEST

TEST(a_view_keeps_its_mappings_whatever_the_machine_does)
{
	struct machine machine = NEW_MACHINE;

	map(&machine, 1, 1, 0x1000, 0x1000, 0, "/before");
	map(&machine, 1, -1, 0x9000, 0x1000, 0, "[kernel]");
	const struct process *process = machine_find_thread(&machine, 1)->process;
	struct address_view view = machine_view(&machine, process);
	uint64_t generation = space_generation(view.user);

	map(&machine, 2, 1, 0x1000, 0x2000, 0, "/after");
	map(&machine, 2, -1, 0x9000, 0x2000, 0, "[module]");
	ck_assert_uint_ne(space_generation(process->space), generation);
	apply(&machine, 3, PREC_RECORD_GAP_BEGIN, 0, (struct prec_sideband){ 0 });

	ck_assert_str_eq(space_find(view.user, 0x1000)->path, "/before");
	ck_assert_ptr_null(space_find(view.user, 0x2000));
	ck_assert_str_eq(space_find(view.kernel, 0x9000)->path, "[kernel]");
	ck_assert_uint_eq(space_generation(view.user), generation);
	machine_release_view(view);
	machine_free(&machine);
}
END_TEST
