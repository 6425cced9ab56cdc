#include "recorder/prune/words.h"

#include <sys/param.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Linkers put no code lower than this. */
#define USER_START 0x400000

#define LINE_BYTES 64

/* What one sample's words are judged by. */
struct judge {
	const struct prune_arch *arch;
	struct known_code code;
	struct code_hints *hints;
	size_t word_size;
	uint64_t word_mask, signature;
	uint64_t sp;
	size_t reach; /* How far above `sp` a pointer may point, plus 1; 0 if none is kept. */
};

struct prune_arch prune_arch_of_host(void)
{
#if defined(__aarch64__)
	const uint64_t below_tag = (1ULL << 55) - 1;
	register uint64_t stripped __asm__("x30") = below_tag;

	/* XPACLRI, which does nothing on a processor that cannot sign. */
	__asm__("hint #7" : "+r"(stripped));
	return (struct prune_arch){ .sp = 31,
				    .fp = 29,
				    .kept_registers = 1ULL << 31 | 1ULL << 32 | 1ULL << 46,
				    .user_end = 1ULL << 48,
				    .signature = below_tag & ~stripped };
#else
	return (struct prune_arch){
		.sp = 7, .fp = 6, .kept_registers = 1 << 7 | 1 << 8, .user_end = 1ULL << 47
	};
#endif
}

/* How many bytes the character at the low end of @word has, in UTF-8; 0 if it is not text. */
static unsigned character_bytes(uint64_t word)
{
	uint8_t first = (uint8_t)word;

	if ((first >= ' ' && first <= '~') || first == '\t' || first == '\n' || first == '\r')
		return 1;
	if (first >= 0xc2 && (word & 0xc0e0) == 0x80c0)
		return 2;
	if ((word & 0xc0c0f0) == 0x8080e0)
		return 3;
	return (word & 0xc0c0c0f8) == 0x808080f0 ? 4 : 0;
}

/* Characters and NULs alone; or a string of three bytes or more, with anything after its end. */
static bool reads_as_text(uint64_t word)
{
	for (unsigned run = 0, size; word; word >>= 8 * size) {
		bool is_nul = !(uint8_t)word;

		if (is_nul && run >= 3)
			return true;
		size = is_nul ? 1 : character_bytes(word);
		if (!size)
			return false;
		run = is_nul ? 0 : run + size;
	}
	return true;
}

/* @word as an address of code, without its signature; or 0 if it is none. */
static ALWAYS_INLINE uint64_t as_code(const struct judge *judge, uint64_t word)
{
	uint64_t address = word & ~judge->signature;

	if (code_set_has(judge->code.set, address, judge->hints))
		return address;
	if (!judge->code.in_doubt || address < USER_START || address >= judge->arch->user_end)
		return 0;
	return reads_as_text(address) ? 0 : address;
}

/* Whether @word points to a word of the stack, @offset or more bytes above the stack pointer. */
static bool points_up(const struct judge *judge, uint64_t word, size_t offset)
{
	return word - judge->sp < judge->reach && word - judge->sp >= offset &&
	       !(word & (judge->word_size - 1));
}

/* A quick test that every word worth keeping passes, and few others. */
struct sieve {
	uint64_t low, high; /* Of the code and the copy together. */
	uint64_t sp, size, unsigned_bits;
	const struct code_set *set; /* NULL if any word within the bounds passes. */
};

static struct sieve sieve_of(const struct judge *judge, size_t size)
{
	const struct code_set *set = judge->code.set;
	struct sieve sieve = {
		judge->sp, judge->sp + size, judge->sp, size, ~judge->signature, set
	};

	if (set) {
		sieve.low = MIN(sieve.low, set->low);
		sieve.high = MAX(sieve.high, set->high);
	}
	if (judge->code.in_doubt) {
		sieve.low = MIN(sieve.low, USER_START);
		sieve.high = MAX(sieve.high, judge->arch->user_end);
		sieve.set = NULL;
	}
	return sieve;
}

/* Whether a line holds no 8-byte word within the bounds, as most that hold text or zeros do not. */
static ALWAYS_INLINE bool is_barren(const struct sieve *sieve, const uint8_t *line)
{
	typedef uint64_t pair __attribute__((vector_size(16)));
	pair outside = { UINT64_MAX, UINT64_MAX }, words;

#pragma GCC unroll 4
	for (size_t at = 0; at < LINE_BYTES; at += sizeof(words)) {
		memcpy(&words, line + at, sizeof(words));
		words &= sieve->unsigned_bits;
		outside &= (words - sieve->low) | (sieve->high - words);
	}
	return (outside[0] & outside[1]) >> 63;
}

static ALWAYS_INLINE bool passes(const struct sieve *sieve, uint64_t word)
{
	return ((word & sieve->unsigned_bits) - sieve->low <= sieve->high - sieve->low) &
	       ((word - sieve->sp <= sieve->size) |
		(!sieve->set || code_set_may_have(sieve->set, word)));
}

/* List the offsets of the words that pass. No branch depends on a single word. */
static ALWAYS_INLINE size_t list_candidates(const struct judge *judge, struct prec_bytes copy,
					    size_t word_size, uint16_t *offsets)
{
	const struct sieve sieve = sieve_of(judge, copy.size);
	/* That test goes by signs, which the tag of a stack on arm64's heap could upset. */
	const bool skips_lines = word_size == 8 && sieve.high <= INT64_MAX;
	size_t count = 0, at = 0;

	for (; at + LINE_BYTES <= copy.size; at += LINE_BYTES) {
		if (skips_lines && is_barren(&sieve, copy.data + at))
			continue;
#pragma GCC unroll 8
		for (size_t i = 0; i < LINE_BYTES; i += word_size) {
			offsets[count] = (uint16_t)(at + i);
			count += passes(&sieve, prec_load(copy.data + at + i, word_size,
							  PREC_HOST_BIG_ENDIAN));
		}
	}
	for (; at + word_size <= copy.size; at += word_size)
		offsets[count++] = (uint16_t)at;
	return count;
}

/*
 * From the outermost word in. A rule follows a pointer only to find a return address, and the
 * furthest that it can point is just past one: so the outermost word of code sets the reach.
 */
static ALWAYS_INLINE void prune_copy(struct judge *judge, size_t word_size,
				     struct prec_user_stack *stack, struct kept_words *kept)
{
	struct prec_bytes copy = stack->used;
	size_t end = list_candidates(judge, copy, word_size, kept->offsets), first = end;

	for (size_t i = end; i--;) {
		size_t offset = kept->offsets[i];
		uint64_t word = prec_load(copy.data + offset, word_size, PREC_HOST_BIG_ENDIAN);

		if (!points_up(judge, word, offset) && !(word = as_code(judge, word)))
			continue;
		if (!judge->reach)
			judge->reach = offset + word_size + 1;
		kept->offsets[--first] = (uint16_t)offset;
		prec_store(kept->values + first * word_size, word_size, word, PREC_HOST_BIG_ENDIAN);
	}
	stack->used = (struct prec_bytes){ 0 };
	stack->pruned = (struct prec_pruned_stack){
		.word_size = (uint8_t)word_size,
		.big_endian = PREC_HOST_BIG_ENDIAN,
		.copied = copy.size,
		.count = end - first,
		.offsets = (const uint8_t *)(kept->offsets + first),
		.values = kept->values + first * word_size,
	};
}

/* A kept word takes more room than it did, so a copy that is nearly all addresses ends sooner. */
static void fit_in_record(struct prec_sample *sample)
{
	struct prec_pruned_stack *pruned = &sample->stack.pruned;

	if (pruned->count * (pruned->word_size + 2) + 16 <= sample->stack.size)
		return;
	while (pruned->count && prec_sample_size(sample) > PREC_MAX_RECORD_BYTES)
		sample->stack.size = pruned->copied = prec_pruned_offset(pruned, --pruned->count);
}

static void prune_registers(const struct judge *judge, uint64_t asked, struct prec_regs *regs,
			    uint64_t *kept)
{
	uint64_t left = regs->mask;

	for (size_t i = 0; i < regs->values.count; i++, left &= left - 1) {
		uint64_t value = prec_word(regs->values, i), word = value & judge->word_mask;

		if (left & -left & (asked | judge->arch->kept_registers))
			kept[i] = value;
		else
			kept[i] = points_up(judge, word, 0) ? word : as_code(judge, word);
	}
	regs->values.data = (const uint8_t *)kept;
}

/*
 * How many frame records the kernel can have followed before it met one again. Only the copy tells
 * a record that points to itself from a function that calls itself.
 */
static size_t distinct_records(const struct judge *judge, const struct prec_sample *sample)
{
	struct prec_bytes copy = sample->stack.used;
	uint64_t fp, next;

	if (!(sample->fields & PERF_SAMPLE_STACK_USER) ||
	    !prec_regs_get(&sample->regs_user, judge->arch->fp, &fp))
		return SIZE_MAX;
	fp &= judge->word_mask;
	for (size_t count = 1; fp - judge->sp < copy.size; count++, fp = next) {
		if (copy.size - (fp - judge->sp) < judge->word_size)
			break;
		next = prec_load(copy.data + (fp - judge->sp), judge->word_size,
				 PREC_HOST_BIG_ENDIAN);
		if (next <= fp)
			return next == fp ? count : SIZE_MAX;
	}
	return SIZE_MAX;
}

/* The user's part comes last. It starts with the address that was running, which is no caller. */
static void prune_chain(const struct judge *judge, struct prec_sample *sample, uint64_t *kept)
{
	struct prec_words chain = sample->callchain;
	size_t end = chain.count, count = end - prec_sample_user_chain(sample).count + 2;

	if (count >= end)
		return;
	if (prec_word(chain, end - 1) == prec_word(chain, end - 2))
		end = count + MIN(end - count, distinct_records(judge, sample));
	memcpy(kept, chain.data, 8 * count);
	while (count < end && (kept[count] = as_code(judge, prec_word(chain, count))))
		count++;
	sample->callchain = (struct prec_words){ (const uint8_t *)kept, count, chain.big_endian };
}

void prune_words(const struct prune_arch *arch, struct known_code code, uint64_t asked,
		 struct prec_sample *sample, struct kept_words *kept)
{
	struct prec_regs *regs = &sample->regs_user;

	if (!(sample->fields & PERF_SAMPLE_REGS_USER))
		*regs = (struct prec_regs){ 0 };
	bool is_narrow = (regs->abi & 3) == PERF_SAMPLE_REGS_ABI_32;
	struct judge judge = {
		.arch = arch,
		.code = code,
		.hints = &kept->hints,
		.word_size = is_narrow ? 4 : 8,
		.word_mask = is_narrow ? UINT32_MAX : UINT64_MAX,
		.signature = is_narrow ? 0 : arch->signature,
	};

	prec_regs_get(regs, arch->sp, &judge.sp);
	judge.sp &= judge.word_mask;
	if (sample->fields & PERF_SAMPLE_CALLCHAIN)
		prune_chain(&judge, sample, kept->chain);
	if (sample->fields & PERF_SAMPLE_STACK_USER && sample->stack.size) {
		if (is_narrow)
			prune_copy(&judge, 4, &sample->stack, kept);
		else
			prune_copy(&judge, 8, &sample->stack, kept);
		fit_in_record(sample);
	}
	prune_registers(&judge, asked, regs, kept->registers);
}
