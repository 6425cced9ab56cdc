/*
 * How a user part is predicted (spec/container.md, 9.3 to 9.6). The words go outermost first, since
 * a return address fixes the frame that follows it. The last of them predict the running address,
 * that predicts the registers, and all of those predict the chain.
 *
 * This code runs in both directions (see range_coder.h). What a decoder reads from the part before
 * it has decoded it is left over from the last one, and is ignored.
 */
#include "libformat/container/user_model.h"

#include "libformat/container/columns_model.h"

/* The contexts of each are apart from all others'. The numbers are the specification's. */
enum use {
	USE_SHAPE = 1,
	USE_TOP,
	USE_TOP_NUMBER,
	USE_SHARED,
	USE_TRAIL,
	USE_SITE,
	USE_STEP,
	USE_POINTER,
	USE_POINTER_NUMBER,
	USE_REGION,
	USE_ANY_REGION,
	USE_REGION_NUMBER,
	USE_PAGE,
	USE_LOW,
	USE_IP,
	USE_MASK,
	USE_MASK_BITS,
	USE_REGISTER,
	USE_ANY_REGISTER,
	USE_REGISTER_POINTS,
	USE_REGISTER_NUMBER,
	USE_UNEXPECTED,
	USE_MORE,
	USE_CALLER,
};

_Static_assert((int)USE_CALLER < GUESSER_USES, "each use has odds of its own");

enum word_kind {
	WORD_CODE,
	WORD_POINTER,
	WORD_END, /* It lies at the stack pointer, and its value is the running address's page. */
	WORD_KINDS,
};

enum {
	KIND_BITS = 2,
	REGION_PAGE_BITS = 12,
	TRAIL_SHIFT = 22,
	/* An encoder takes over more words once they have stayed for this many parts. */
	SHARING_PARTS = 32,
	WORDS_WORTH_SHARING = 32,
};

static uint64_t code_difference(struct guesser *g, enum use use, uint64_t old, uint64_t value)
{
	return old + unzigzag(code_number(g, use, 0, zigzag(value - old)));
}

static uint64_t code_page(struct guesser *g, uint64_t near, uint64_t page)
{
	uint64_t from = near >> PAGE_SHIFT >> REGION_PAGE_BITS, region = page >> REGION_PAGE_BITS;

	if (!guess(g, USE_REGION, from, &region)) {
		if (!guess(g, USE_ANY_REGION, 0, &region))
			region = learn(g, USE_ANY_REGION, 0,
				       code_difference(g, USE_REGION_NUMBER, from, region));
		learn(g, USE_REGION, from, region);
	}
	return region << REGION_PAGE_BITS |
	       code_tree(g, slot_of(USE_PAGE, region), REGION_PAGE_BITS / DIGIT_BITS, page);
}

static uint64_t code_address(struct guesser *g, uint64_t near, uint64_t address)
{
	uint64_t page = code_page(g, near, address >> PAGE_SHIFT);

	if (guess(g, USE_LOW, page, &address))
		return address;
	return learn(g, USE_LOW, page,
		     page << PAGE_SHIFT | code_plain(&g->coder, PAGE_SHIFT / DIGIT_BITS, address));
}

static enum word_kind kind_of(uint64_t item)
{
	return item % (1 << KIND_BITS);
}

/* An item says the same of a word wherever its frame lies: how far on it is, and what it holds. */
static uint64_t item_of(const struct user_word *last, uint64_t address, enum word_kind kind,
			uint64_t value)
{
	return (kind == WORD_POINTER ? value - address : value) << STEP_BITS |
	       (last->address - address) | kind;
}

static uint64_t address_of(const struct user_word *last, uint64_t item)
{
	return last->address - ((uint16_t)item - kind_of(item));
}

static uint64_t value_of(const struct user_word *last, uint64_t item)
{
	return (item >> STEP_BITS) + (kind_of(item) == WORD_POINTER ? address_of(last, item) : 0);
}

/* Frames are multiples of 16 bytes, so this tells much about how far the next word is. */
static unsigned alignment_of(uint64_t address)
{
	return address / 8 % 2;
}

static uint64_t code_new_value(struct guesser *g, const struct user_word *last, uint64_t address,
			       enum word_kind kind, uint64_t value)
{
	if (kind == WORD_CODE)
		return code_address(g, last->code, value);
	if (kind != WORD_POINTER)
		return code_page(g, last->code, value);
	if (guess(g, USE_POINTER, last->pointer, &value))
		return value;
	return learn(g, USE_POINTER, last->pointer,
		     address + 4 * code_number(g, USE_POINTER_NUMBER, alignment_of(address),
					       (value - address) / 4));
}

static uint64_t code_new_item(struct guesser *g, const struct user_word *last, uint64_t item)
{
	uint64_t step = code_number(g, USE_STEP, alignment_of(last->address), (uint16_t)item);
	uint64_t address = address_of(last, step);

	return item_of(last, address, kind_of(step),
		       code_new_value(g, last, address, kind_of(step), value_of(last, item)));
}

static uint64_t code_item(struct guesser *g, const struct user_word *last, uint64_t item)
{
	uint64_t site = guesser_hash(last->code, last->code_address - last->address);

	__builtin_prefetch(&g->lists[slot_of(USE_SITE, site)]);
	if (guess(g, USE_TRAIL, last->trail, &item))
		return item;
	if (!guess(g, USE_SITE, site, &item))
		item = learn(g, USE_SITE, site, code_new_item(g, last, item));
	return learn(g, USE_TRAIL, last->trail, item);
}

/* For an encoder: the item of word @index, or of the end if that is past the last. */
static uint64_t item_at(const struct prec_user_coder *c, size_t index)
{
	const struct user_word *last = &c->words[index - 1], *word = last + 1;

	if (index > c->word_count)
		return item_of(last, c->registers[c->shape.sp], WORD_END,
			       c->registers[c->shape.ip] >> PAGE_SHIFT);
	uint64_t distance = word->value - word->address;

	return item_of(last, word->address,
		       distance < POINTER_REACH && distance % 4 == 0 ? WORD_POINTER : WORD_CODE,
		       word->value);
}

static void follow(const struct user_word *last, uint64_t item, struct user_word *ret)
{
	uint64_t address = address_of(last, item), value = value_of(last, item);
	bool points = kind_of(item) == WORD_POINTER;

	*ret = (struct user_word){
		.address = address,
		.value = value,
		.trail = last->trail << TRAIL_SHIFT | guesser_hash(0, item) >> (64 - TRAIL_SHIFT),
		.code = points ? last->code : value,
		.code_address = points ? last->code_address : address,
		.pointer = points ? value : last->pointer,
	};
}

/* The words after the first @count, then the stack pointer and the running address. */
static bool code_words(struct prec_user_coder *c, size_t count)
{
	struct guesser *g = &c->guesser;
	uint64_t item, address;

	for (;; count++) {
		const struct user_word *last = &c->words[count];

		item = code_item(g, last, g->coder.out ? item_at(c, count + 1) : 0);
		address = address_of(last, item);
		if (c->top - address > c->shape.size || kind_of(item) == WORD_KINDS)
			return false;
		if (kind_of(item) == WORD_END)
			break;
		g->failed |= !prec_grow(c->words, c->word_capacity, count + 2);
		if (g->failed || address == c->words[count].address)
			return false;
		follow(&c->words[count], item, &c->words[count + 1]);
	}
	uint64_t page = item >> STEP_BITS, *ip = &c->registers[c->shape.ip];

	c->word_count = count;
	c->registers[c->shape.sp] = address;
	*ip = page << PAGE_SHIFT |
	      code_tree(g, slot_of(USE_IP, page), PAGE_SHIFT / DIGIT_BITS, *ip);
	return true;
}

/*
 * Words that never change cost next to nothing either way; taking them over saves time. A new
 * number of them does cost, so an encoder keeps to one that has held for a while, unless it can
 * take over many more, as in a large frame that is full of stale addresses.
 */
static size_t choose_shared(struct prec_user_coder *c)
{
	size_t shared = MIN(c->shared, c->unchanged);

	c->least_unchanged = MIN(c->least_unchanged, c->unchanged);
	if (c->parts++ % SHARING_PARTS == 0) {
		shared = c->least_unchanged;
		c->least_unchanged = SIZE_MAX;
	}
	return c->unchanged > shared + WORDS_WORTH_SHARING ? c->unchanged : shared;
}

static bool code_shape(struct guesser *g, struct user_shape *s, uint64_t *ret)
{
	uint8_t bytes[8] = { s->size,		s->size >> 8, s->word_size, s->abi,
			     s->register_count, s->sp,	      s->ip,	    s->fp };

	*ret = prec_load64(bytes, false);
	if (!guess(g, USE_SHAPE, 0, ret))
		*ret = learn(g, USE_SHAPE, 0, code_plain(&g->coder, 64 / DIGIT_BITS, *ret));
	prec_store(bytes, 8, *ret, false);
	*s = (struct user_shape){ prec_load16(bytes, false),
				  bytes[2],
				  bytes[3],
				  bytes[4],
				  bytes[5],
				  bytes[6],
				  bytes[7] };
	return (s->word_size == 4 || s->word_size == 8) &&
	       s->register_count <= MAX_USER_REGISTERS && s->sp < s->register_count &&
	       s->ip < s->register_count && s->sp != s->ip;
}

static bool code_stack(struct prec_user_coder *c, uint64_t thread)
{
	struct guesser *g = &c->guesser;
	uint64_t shape;

	if (!code_shape(g, &c->shape, &shape))
		return false;
	if (!guess(g, USE_TOP, thread, &c->top))
		c->top = learn(g, USE_TOP, thread,
			       code_difference(g, USE_TOP_NUMBER, c->last_top, c->top));
	if (shape != c->last_shape || c->top != c->last_top) {
		c->last_shape = shape;
		c->last_top = c->top;
		c->words[0] = (struct user_word){ c->top, .trail = c->top, .code_address = c->top };
		return code_words(c, 0);
	}
	uint64_t shared =
		code_difference(g, USE_SHARED, c->shared, g->coder.out ? choose_shared(c) : 0);

	c->shared = shared;
	return shared <= c->word_count && code_words(c, shared);
}

/* Which registers are not 0, but for the two that are known. */
static uint64_t code_mask(struct prec_user_coder *c, uint64_t page)
{
	struct guesser *g = &c->guesser;
	uint64_t mask = 0, coded = 0, known = 1ull << c->shape.sp | 1ull << c->shape.ip;

	for (size_t i = 0; g->coder.out && i < c->shape.register_count; i++)
		mask |= (uint64_t) !!c->registers[i] << i & ~known;
	if (guess(g, USE_MASK, page, &mask))
		return mask & ~known;
	for (size_t i = 0; i < c->shape.register_count; i++)
		if (!(known >> i & 1))
			coded |= (uint64_t)code_flag(g, USE_MASK_BITS, i, mask >> i & 1) << i;
	return learn(g, USE_MASK, page, coded);
}

static uint64_t register_item(uint64_t sp, uint64_t value)
{
	return value - sp < POINTER_REACH ? REGISTER_POINTS + value - sp : value;
}

static uint64_t code_new_register(struct prec_user_coder *c, size_t index, uint64_t value)
{
	struct guesser *g = &c->guesser;
	uint64_t sp = c->registers[c->shape.sp];

	if (guess(g, USE_ANY_REGISTER, index, &value))
		return value;
	if (code_flag(g, USE_REGISTER_POINTS, index, value - sp < POINTER_REACH))
		value = sp + code_number(g, USE_REGISTER_NUMBER, 0, value - sp);
	else
		value = code_address(g, c->registers[c->shape.ip], value);
	return learn(g, USE_ANY_REGISTER, index, value);
}

static void code_registers(struct prec_user_coder *c)
{
	struct guesser *g = &c->guesser;
	uint64_t sp = c->registers[c->shape.sp], ip = c->registers[c->shape.ip];
	uint64_t mask = code_mask(c, ip >> PAGE_SHIFT);

	if (!g->coder.out) {
		memset(c->registers, 0, c->shape.register_count * sizeof(*c->registers));
		c->registers[c->shape.sp] = sp;
		c->registers[c->shape.ip] = ip;
	}
	for (; mask && __builtin_ctzll(mask) < c->shape.register_count; mask &= mask - 1) {
		size_t index = __builtin_ctzll(mask);
		uint64_t key = guesser_hash(ip >> PAGE_SHIFT, index), value = c->registers[index];
		uint64_t item = register_item(sp, value);

		if (!guess(g, USE_REGISTER, key, &item))
			item = learn(g, USE_REGISTER, key,
				     register_item(sp, code_new_register(c, index, value)));
		c->registers[index] =
			item - REGISTER_POINTS < POINTER_REACH ? sp + item - REGISTER_POINTS : item;
	}
}

/* The chain that the frame pointers among the kept words give. Returns its length. */
static size_t expect_chain(struct prec_user_coder *c)
{
	uint64_t fp = c->shape.fp < c->shape.register_count ? c->registers[c->shape.fp] : 0;
	size_t count = 2;

	c->expected[0] = PERF_CONTEXT_USER;
	c->expected[1] = c->registers[c->shape.ip];
	for (size_t i = c->word_count; i && fp; i--) {
		const struct user_word *word = &c->words[i];

		if (word->address != fp + c->shape.word_size)
			continue;
		c->expected[count++] = word->value;
		fp = i < c->word_count && word[1].address == fp ? word[1].value : 0;
	}
	return count;
}

/* The entries from number @count on, each after the one before it, and then a 0. */
static bool code_callers(struct prec_user_coder *c, size_t count)
{
	struct guesser *g = &c->guesser;

	for (; count < MAX_USER_CHAIN; count++) {
		uint64_t last = count ? c->chain[count - 1] : 0;
		uint64_t entry = g->coder.out && count < c->chain_count ? c->chain[count] : 0;

		if (!guess(g, USE_CALLER, last, &entry))
			entry = learn(g, USE_CALLER, last,
				      code_flag(g, USE_MORE, 1, entry)
					      ? code_address(g, last, entry)
					      : 0);
		if (!entry) {
			c->chain_count = count;
			return true;
		}
		g->failed |= !prec_grow(c->chain, c->chain_capacity, count + 1);
		if (g->failed)
			break;
		c->chain[count] = entry;
	}
	return false;
}

static bool code_chain(struct prec_user_coder *c)
{
	struct guesser *g = &c->guesser;

	g->failed |= !prec_grow(c->expected, c->expected_capacity, c->word_count + 2) ||
		     !prec_grow(c->chain, c->chain_capacity, c->word_count + 2);
	if (g->failed)
		return false;
	size_t expected = expect_chain(c), right = 0;

	while (g->coder.out && right < MIN(expected, c->chain_count) &&
	       c->chain[right] == c->expected[right])
		right++;
	uint64_t wrong = code_number(g, USE_UNEXPECTED, 0, expected - right);

	if (wrong > expected)
		return false;
	right = expected - wrong;
	memcpy(c->chain, c->expected, right * sizeof(*c->chain));
	if (code_flag(g, USE_MORE, 0, right < c->chain_count))
		return code_callers(c, right);
	c->chain_count = right;
	return true;
}

bool prec_user_model_code(struct prec_user_coder *coder, uint64_t thread)
{
	if (!code_stack(coder, thread))
		return false;
	code_registers(coder);
	return code_chain(coder);
}
