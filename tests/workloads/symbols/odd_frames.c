/*
 * odd_frames KIND: main -> outer -> KIND -> hot, where KIND is x86-64 code with a frame of an
 * unusual kind. hot() spins, and has a frame.
 */
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))
#define FUNCTION(name, body) \
	void name(void);     \
	__asm__(".text; .type " #name ", @function; " #name ": " body "; .size " #name ", .-" #name)
#define RULED(body) ".cfi_startproc; " body "; .cfi_endproc"
#define PUSH(what) "push " what "; .cfi_adjust_cfa_offset 8; "
#define POP(what) "pop " what "; .cfi_adjust_cfa_offset -8; "

static volatile unsigned long sink;

NOINLINE void hot(void);
void hot(void)
{
	while (clock() < CLOCKS_PER_SEC / 12)
		for (unsigned long i = 0; i < 1000000; i++)
			sink += i;
}

/* It leaves the frame pointer as it is, with rules that say so, or with none. */
FUNCTION(frameless, RULED(PUSH("%rax") "call hot; " POP("%rax") "ret"));
FUNCTION(ruleless, "push %rax; call hot; pop %rax; ret");

/* It points the register at what reads as a frame record, of a call that was never made. */
FUNCTION(decoy,
	 RULED(PUSH("%rbp") ".cfi_offset rbp, -16; mov %rsp, %rbp; .cfi_def_cfa_register rbp;"
			    "call hot; .Ldecoy: ud2"));
FUNCTION(misleading,
	 RULED(PUSH("%rbp") ".cfi_offset rbp, -16; lea .Ldecoy(%rip), %rax; " PUSH("%rax")
		       PUSH("$1") "mov %rsp, %rbp; call hot; " POP("%rax") POP("%rax")
			       POP("%rbp") "ret"));

/* The frame's address is in another register, or on the stack. */
FUNCTION(by_register,
	 RULED(PUSH("%rbx") ".cfi_offset rbx, -16; mov %rsp, %rbx;"
			    ".cfi_def_cfa_register rbx; sub $100, %rsp; and $-64, %rsp;"
			    "call hot; mov %rbx, %rsp; .cfi_def_cfa_register rsp; " POP(
				    "%rbx") "ret"));
FUNCTION(by_slot, RULED("mov %rsp, %rax; .cfi_def_cfa_register rax; sub $100, %rsp; and $-64, %rsp;"
			"mov %rax, (%rsp); .cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8;"
			"call hot; mov (%rsp), %rsp; .cfi_def_cfa rsp, 8; ret"));

/* Its return address is kept inverted, and its rules say how to get it back. */
FUNCTION(scrambled, RULED("notq (%rsp); .cfi_escape 0x16, 16, 4, 0x38, 0x1c, 0x06, 0x20; " PUSH(
			    "%rax") "call hot; " POP("%rax") "notq (%rsp); ret"));

static const struct {
	const char *name;
	void (*function)(void);
} kinds[] = {
	{ "frameless", frameless },	{ "ruleless", ruleless }, { "misleading", misleading },
	{ "by_register", by_register }, { "by_slot", by_slot },	  { "scrambled", scrambled },
};

NOINLINE static void outer(void (*function)(void))
{
	function();
	sink++;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			outer(kinds[i].function);
			return 0;
		}
	}
	return 2;
}
