/* What is kept of a sample's registers, stack copy and chain, on either architecture. */
#include "recorder/prune/prune.h"

#include "tests/unit/unit.h"

#define CODE 0x555555554000
#define CODE_32 0x56555000
#define HEAP 0x555555600000
#define SP 0x7ffc00001000
#define SP_32 0xffd01000
#define KERNEL 0xffffffff81000000
#define PASSWORD 0x64726f7773736170

static const struct prune_arch x86 = {
	.sp = 7, .fp = 6, .kept_registers = 3 << 7, .user_end = 1ULL << 47
};

static struct {
	struct prune_arch arch;
	struct code_set *set;
	bool in_doubt;
	uint64_t asked, registers[64], chain[16];
	union {
		uint64_t wide[8191];
		uint32_t narrow[64];
	};
	struct prec_sample sample;
	struct kept_words kept;
} b;

static void add_code(uint64_t start)
{
	ck_assert(code_set_add(&b.set, start, start + 0x1000));
}

/* A 64-bit sample with the first 47 registers, and a copy of zeros. */
static void begin(size_t copied)
{
	memset(&b, 0, sizeof(b));
	b.arch = x86;
	b.registers[x86.sp] = SP;
	b.sample = (struct prec_sample){
		.fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.callchain = { (const uint8_t *)b.chain, 0, PREC_HOST_BIG_ENDIAN },
		.regs_user = { .abi = PERF_SAMPLE_REGS_ABI_64,
			       .mask = (1ULL << 47) - 1,
			       .values = { (const uint8_t *)b.registers, 47,
					   PREC_HOST_BIG_ENDIAN } },
		.stack = { .size = copied, .used = { (const uint8_t *)b.wide, copied } },
	};
	add_code(CODE);
}

static void prune(void)
{
	prune_words(&b.arch, (struct known_code){ b.set, b.in_doubt }, b.asked, &b.sample, &b.kept);
	code_set_release(b.set);
}

#define WORDS(...) \
	(const uint64_t[]){ __VA_ARGS__ }, PREC_COUNT_OF(((const uint64_t[]){ __VA_ARGS__ }))

static void set_chain(const uint64_t *words, size_t count)
{
	memcpy(b.chain, words, 8 * count);
	b.sample.callchain.count = count;
}

static void expect_chain(const uint64_t *words, size_t count)
{
	ck_assert_uint_eq(b.sample.callchain.count, count);
	for (size_t i = 0; i < count; i++)
		ck_assert_uint_eq(prec_word(b.sample.callchain, i), words[i]);
}

/* Pairs of an offset and a value. */
static void expect_words(const uint64_t *pairs, size_t count)
{
	const struct prec_pruned_stack *pruned = &b.sample.stack.pruned;

	ck_assert_uint_eq(b.sample.stack.used.size, 0);
	ck_assert_uint_eq(pruned->count, count / 2);
	for (size_t i = 0; i < pruned->count; i++) {
		ck_assert_uint_eq(prec_pruned_offset(pruned, i), pairs[2 * i]);
		ck_assert_uint_eq(prec_pruned_value(pruned, i), pairs[2 * i + 1]);
	}
}

static void expect_registers(const uint64_t *first, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ck_assert_uint_eq(prec_word(b.sample.regs_user.values, i), first[i]);
}

TEST(only_code_and_pointers_up_to_it_are_kept)
{
	const uint64_t words[] = {
		CODE + 5, PASSWORD,	42,	  HEAP,	    CODE - 1, CODE + 0x1000,
		KERNEL,	  SP + 56,	SP + 56,  SP + 81,  SP + 120, SP + 4096,
		SP + 112, CODE + 0xfff, SP + 120, SP + 120,
	};

	begin(sizeof(words));
	memcpy(b.wide, words, sizeof(words));
	b.wide[16] = CODE;
	prune();
	expect_words(WORDS(0, CODE + 5, 56, SP + 56, 96, SP + 112, 104, CODE + 0xfff));
	ck_assert_uint_eq(b.sample.stack.pruned.copied, sizeof(words));
}
END_TEST

TEST_LOOP(an_address_is_found_wherever_it_lies, 21)
{
	begin(21 * sizeof(uint64_t));
	for (size_t i = 0; i < 21; i++)
		b.wide[i] = i % 2 ? PASSWORD : UINT64_MAX - i;
	b.wide[_i] = CODE;
	prune();
	expect_words(WORDS(8ULL * _i, CODE));
}
END_TEST

TEST(code_may_lie_within_the_copy)
{
	begin(8192);
	add_code(SP + 4096);
	b.wide[1] = SP + 4099;
	prune();
	expect_words(WORDS(8, SP + 4099));
}
END_TEST

TEST(registers_are_judged_alike_unless_they_were_asked_for)
{
	const uint64_t registers[] = { PASSWORD, CODE,	 HEAP, 7,    SP + 24,
				       SP + 32,	 SP - 8, SP,   HEAP, 0x246 };

	begin(64);
	memcpy(b.registers, registers, sizeof(registers));
	b.wide[2] = CODE;
	b.asked = 1 << 3;
	prune();
	expect_registers(WORDS(0, CODE, 0, 7, SP + 24, 0, 0, SP, HEAP, 0));
}
END_TEST

TEST(a_32_bit_process_has_words_of_4_bytes)
{
	begin(sizeof(b.narrow));
	add_code(CODE_32);
	b.sample.regs_user.abi = PERF_SAMPLE_REGS_ABI_32;
	b.registers[0] = (PASSWORD & ~0xffffffffULL) | CODE_32;
	b.registers[x86.sp] = SP_32;
	b.narrow[1] = SP_32 + 12;
	b.narrow[2] = (uint32_t)PASSWORD;
	b.narrow[3] = CODE_32 + 1;
	prune();
	expect_words(WORDS(4, SP_32 + 12, 12, CODE_32 + 1));
	expect_registers(WORDS(CODE_32));
}
END_TEST

TEST(signatures_are_stripped_and_tagged_pointers_dropped)
{
	const uint64_t bits = 39, code = 0x5500001000, sp = 0x7fc0001000;
	const uint64_t signed_code = code | 0x2a5bULL << bits, tag = 5ULL << 56;

	begin(128);
	b.arch = (struct prune_arch){ 31, 29, 3ULL << 31 | 1ULL << 46, 1ULL << 48,
				      (1ULL << 55) - (1ULL << bits) };
	add_code(code);
	b.registers[30] = b.wide[9] = signed_code;
	b.registers[31] = sp;
	b.registers[46] = 4;
	b.wide[0] = (sp + 64) | tag;
	b.wide[1] = sp + 64;
	b.wide[2] = code | tag;
	set_chain(WORDS(PERF_CONTEXT_USER, code, signed_code));
	prune();
	expect_words(WORDS(8, sp + 64, 72, code));
	expect_chain(WORDS(PERF_CONTEXT_USER, code, code));
	ck_assert_uint_eq(prec_word(b.sample.regs_user.values, 30), code);
	ck_assert_uint_eq(prec_word(b.sample.regs_user.values, 46), 4);
}
END_TEST

TEST(a_stack_that_has_a_tag_keeps_its_own_pointers)
{
	const uint64_t sp = HEAP | 0xb4ULL << 56;

	begin(128);
	b.registers[x86.sp] = sp;
	b.wide[0] = sp + 64;
	b.wide[9] = CODE;
	prune();
	expect_words(WORDS(0, sp + 64, 72, CODE));
}
END_TEST

TEST(in_doubt_what_could_be_code_is_kept_but_no_text)
{
	static const char texts[][8] = {
		"passwor",	     "secret", "pin42",	       "abc", "a\0b\0c", "abc\0\xfc\x7f",
		"\xd0\xbf\xd0\xb0r", "ok\r\n", "\xe5\xaf\x86x"
	};

	begin(256);
	b.in_doubt = true;
	for (size_t i = 0; i < PREC_COUNT_OF(texts); i++)
		b.wide[i] = prec_load64(texts[i], false);
	b.wide[10] = 0x7f0123456789;
	b.wide[11] = 0x401a0b;
	b.wide[12] = 4711;
	b.wide[13] = 0x400921fb54442d18;
	b.wide[14] = KERNEL;
	b.wide[15] = CODE + 0x41;
	prune();
	expect_words(WORDS(80, 0x7f0123456789, 88, 0x401a0b, 120, CODE + 0x41));
}
END_TEST

TEST(a_chain_ends_before_its_first_caller_that_is_not_code)
{
	begin(0);
	b.sample.fields = PERF_SAMPLE_CALLCHAIN;
	set_chain(
		WORDS(PERF_CONTEXT_KERNEL, KERNEL, PERF_CONTEXT_USER, HEAP, CODE, PASSWORD, CODE));
	prune();
	expect_chain(WORDS(PERF_CONTEXT_KERNEL, KERNEL, PERF_CONTEXT_USER, HEAP, CODE));

	begin(0);
	set_chain(WORDS(PERF_CONTEXT_KERNEL, KERNEL, PREC_CONTEXT_USER_DEFERRED, 77));
	prune();
	expect_chain(WORDS(PERF_CONTEXT_KERNEL, KERNEL, PREC_CONTEXT_USER_DEFERRED, 77));
}
END_TEST

TEST_LOOP(a_record_that_points_to_itself_is_no_recursion, 2)
{
	begin(64);
	b.registers[x86.fp] = SP;
	b.wide[0] = SP + 16;
	b.wide[2] = _i ? SP + 16 : SP + 32;
	set_chain(WORDS(PERF_CONTEXT_USER, CODE, CODE + 1, CODE + 2, CODE + 2, CODE + 2));
	prune();
	ck_assert_uint_eq(b.sample.callchain.count, _i ? 4 : 6);
}
END_TEST

TEST(a_copy_that_is_all_code_ends_where_the_record_is_full)
{
	const struct prec_pruned_stack *pruned = &b.sample.stack.pruned;

	begin(65000);
	for (size_t i = 0; i < PREC_COUNT_OF(b.wide); i++)
		b.wide[i] = CODE;
	prune();
	ck_assert_uint_le(prec_sample_size(&b.sample), PREC_MAX_RECORD_BYTES);
	ck_assert_uint_gt(pruned->count, 6400);
	ck_assert_uint_eq(pruned->copied, 8 * pruned->count);
}
END_TEST

TEST(a_sample_that_cannot_be_read_becomes_a_loss)
{
	struct prec_event event = { .flags = PREC_EVENT_PRUNED };
	struct prec_events events = { .big_endian = PREC_HOST_BIG_ENDIAN };
	struct prec_buf in = { .big_endian = PREC_HOST_BIG_ENDIAN }, out = in;
	struct prec_record record;
	struct pruner *pruner;
	struct prec_error err;

	event.attr = (struct prec_attr){
		.size = PERF_ATTR_SIZE_VER5,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_STACK_USER,
		.sample_id_all = true,
	};
	ck_assert_int_eq(prec_events_set(&events, 0, &event, &err), 0);
	ck_assert_int_eq(pruner_create(&events, 0, &pruner, &err), 0);
	prec_record_begin(&in, PERF_RECORD_SAMPLE, 0);
	prec_buf_u64(&in, 9);
	prec_buf_u64(&in, 1234);
	prec_buf_u64(&in, 4096);
	prec_buf_text(&in, "password");
	prec_record_end(&in, 0);
	ck_assert_int_eq(pruner_copy(pruner, in.data, &out, &err), 0);
	ck_assert_ptr_null(memmem(out.data, out.size, "password", 8));
	ck_assert_int_eq(prec_record_parse(&events, out.data, &record), PREC_PARSED);
	ck_assert_uint_eq(record.type, PERF_RECORD_LOST_SAMPLES);
	ck_assert_uint_eq(record.sideband.lost, 1);
	ck_assert_uint_eq(record.sample.time, 1234);
	pruner_destroy(pruner);
	prec_events_free(&events);
	prec_buf_free(&in);
	prec_buf_free(&out);
}
END_TEST
