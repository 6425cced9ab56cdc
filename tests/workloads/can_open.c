/*
 * Prints why the kernel refuses "user", "kernel", "system" or "breakpoint" sampling, or a "bpf"
 * program for it; nothing if it does not.
 */
#include <errno.h>
#include <linux/bpf.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long load_program(void)
{
	struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
				   { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr attr;

	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (unsigned long)code;
	attr.insn_cnt = sizeof(code) / sizeof(*code);
	attr.license = (unsigned long)"MIT";
	return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "user";
	bool system_wide = strcmp(kind, "system") == 0;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000,
		.disabled = 1,
		.exclude_kernel = strcmp(kind, "user") == 0,
	};

	if (strcmp(kind, "breakpoint") == 0) {
		attr.type = PERF_TYPE_BREAKPOINT;
		attr.config = 0;
		attr.bp_type = HW_BREAKPOINT_W;
		attr.bp_addr = 0x1000;
		attr.bp_len = HW_BREAKPOINT_LEN_8;
		attr.exclude_kernel = 1;
	}
	if ((strcmp(kind, "bpf") == 0 ? load_program()
				      : syscall(SYS_perf_event_open, &attr, system_wide ? -1 : 0,
						system_wide ? 0 : -1, -1, 0)) < 0)
		puts(strerror(errno));
	return 0;
}
