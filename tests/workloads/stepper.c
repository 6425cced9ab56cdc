/*
 * stepper LOG COMMAND...: single-steps an x86-64 command, with its threads and children, and logs
 * what each instruction did. It shares no code with the converter. The lines of the log are:
 *
 *   TID KIND IP NEXT SP WORD   An instruction ran. WORD is what a call pushed. All but TID are hex.
 *   TID signal IP NEXT SP 0    A handler began at NEXT, before the instruction at IP.
 *   TID thread CHILD           Or `process`.
 *   TID map LINE               A new line of /proc/TID/maps that is executable.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

enum {
	MAX_THREADS = 64,
	KNOWN_SLOTS = 1 << 16,
};

struct instruction {
	uint64_t ip;
	const char *kind;
	unsigned size; /* Of a conditional jump. */
};

static struct thread {
	pid_t tid;
	bool has_signal;
	struct instruction next;
} threads[MAX_THREADS];

static FILE *out;

static uint64_t peek(pid_t tid, uint64_t address)
{
	return (uint64_t)ptrace(PTRACE_PEEKDATA, tid, address, 0);
}

static struct instruction classify(pid_t tid, uint64_t ip)
{
	const uint64_t words[] = { peek(tid, ip), peek(tid, ip + 8), 0 };
	uint8_t code[sizeof(words)];
	unsigned at = 0;

	memcpy(code, words, sizeof(code));
	while (code[at] >> 4 == 4 ||
	       (code[at] && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", code[at])))
		at++;
	unsigned first = code[at], second = code[at + 1], operation = second >> 3 & 7;

	if (first >> 4 == 7 || (first >= 0xe0 && first <= 0xe3))
		return (struct instruction){ ip, "if", at + 2 };
	if (first == 0x0f && second >> 4 == 8)
		return (struct instruction){ ip, "if", at + 6 };
	const char *kind = first == 0xe8		     ? "call"
			   : first == 0xe9 || first == 0xeb  ? "jump"
			   : first == 0xc2 || first == 0xc3  ? "return"
			   : first == 0xff && operation == 2 ? "call*"
			   : first == 0xff && operation == 4 ? "jump*"
			   : first == 0x0f && second == 0x05 ? "syscall"
							     : "other";

	return (struct instruction){ ip, kind, 0 };
}

/* The commands do not change their code. */
static struct instruction instruction_at(pid_t tid, uint64_t ip)
{
	static struct instruction known[KNOWN_SLOTS];
	struct instruction *slot = &known[ip % KNOWN_SLOTS];

	if (slot->ip != ip)
		*slot = classify(tid, ip);
	return *slot;
}

static void log_new_maps(pid_t tid)
{
	static char seen[1 << 16];
	char line[4400];

	snprintf(line, sizeof(line), "/proc/%d/maps", tid);
	FILE *maps = fopen(line, "r");

	while (maps && fgets(line, sizeof(line), maps)) {
		if (strchr(line, ' ')[3] != 'x' || strstr(seen, line))
			continue;
		strncat(seen, line, sizeof(seen) - strlen(seen) - 1);
		fprintf(out, "%d map %s", tid, line);
	}
	if (maps)
		fclose(maps);
}

static void log_step(struct thread *thread)
{
	const struct instruction last = thread->next;
	const char *kind = thread->has_signal ? "signal" : last.kind;
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, thread->tid, 0, &regs))
		return;
	thread->next = instruction_at(thread->tid, regs.rip);
	thread->has_signal = false;
	/* Each round of a string instruction stops, but the hardware traces it as one. */
	if (!kind || (regs.rip == last.ip && !strcmp(kind, "other")))
		return;
	if (!strcmp(kind, "if") && regs.rip != last.ip + last.size)
		kind = "taken";
	fprintf(out, "%d %s %lx %llx %llx %lx\n", thread->tid, kind, last.ip, regs.rip, regs.rsp,
		kind[0] == 'c' ? peek(thread->tid, regs.rsp) : 0);
	if (!strcmp(kind, "syscall"))
		log_new_maps(thread->tid);
}

static struct thread *thread_of(pid_t tid)
{
	for (struct thread *at = threads; at < threads + MAX_THREADS; at++)
		if (at->tid == tid || !at->tid) {
			at->tid = tid;
			return at;
		}
	errx(1, "too many threads");
}

/* Returns the signal to deliver. The commands have a handler for each that they get. */
static int take_stop(struct thread *thread, int status)
{
	int signal = WSTOPSIG(status), event = status >> 16;
	unsigned long child;

	if (event) {
		ptrace(PTRACE_GETEVENTMSG, thread->tid, 0, &child);
		fprintf(out, "%d %s %lu\n", thread->tid,
			event == PTRACE_EVENT_CLONE ? "thread" : "process", child);
	} else if (signal == SIGTRAP || signal == SIGSTOP) {
		log_step(thread);
	} else if (signal != SIGCHLD) {
		thread->has_signal = true;
		return signal;
	}
	return 0;
}

int main(int argc, char **argv)
{
	int status, result = 1;

	if (argc < 3 || !(out = fopen(argv[1], "we")))
		errx(2, "usage: stepper LOG COMMAND...");
	pid_t first = fork();

	if (!first) {
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			execv(argv[2], argv + 2);
		err(1, "cannot step %s", argv[2]);
	}
	for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
		struct thread *thread = thread_of(tid);

		if (!WIFSTOPPED(status)) {
			if (thread->next.kind && !strcmp(thread->next.kind, "syscall"))
				fprintf(out, "%d syscall %lx 0 0 0\n", tid, thread->next.ip);
			result = tid == first ? !!status : result;
			continue;
		}
		if (tid == first && !thread->next.kind) {
			ptrace(PTRACE_SETOPTIONS, tid, 0,
			       PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL);
			log_new_maps(tid);
		}
		ptrace(PTRACE_SINGLESTEP, tid, 0, take_stop(thread, status));
	}
	return fclose(out) ? 1 : result;
}

#else

int main(void)
{
	errx(2, "only x86-64 can be stepped");
}

#endif
