/* Collects the kernel addresses in samples, and attaches the symbols that hold them. */
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "recorder/capture/kernel.h"
#include "recorder/capture/problem.h"

void kernel_names_deinit(struct kernel_names *names)
{
	kallsyms_deinit(&names->table);
	prec_map_free(&names->wanted);
	prec_map_free(&names->stored);
}

/* False if memory ran out. */
static bool want(struct kernel_names *names, uint64_t address)
{
	uint64_t *recent = &names->recent[(address ^ address >> 12) % RECENT_ADDRESSES];

	if (*recent == address)
		return true;
	*recent = address;
	return prec_map_insert(&names->wanted, address);
}

/* A caller is named by the byte before its return address, which can be in another function. */
static bool want_chain(struct kernel_names *names, struct prec_words chain)
{
	bool in_kernel = false, is_first = true;

	for (size_t i = 0; i < chain.count; i++) {
		uint64_t address = prec_word(chain, i);

		if (prec_is_context_marker(address)) {
			if (in_kernel)
				break;
			in_kernel = address == (uint64_t)PERF_CONTEXT_KERNEL;
		} else if (in_kernel) {
			if (!want(names, address - !is_first))
				return false;
			is_first = false;
		}
	}
	return true;
}

static bool want_branches(struct kernel_names *names, const struct prec_branch_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		struct prec_branch branch = prec_branch(stack, i);

		if (((int64_t)branch.from < 0 && !want(names, branch.from)) ||
		    ((int64_t)branch.to < 0 && !want(names, branch.to)))
			return false;
	}
	return true;
}

int kernel_names_see(struct kernel_names *names, const struct prec_sample *sample, bool in_kernel,
		     struct prec_error *err)
{
	if (names->hidden)
		return 0;
	if ((in_kernel && !want(names, sample->ip)) ||
	    (sample->fields & PERF_SAMPLE_CALLCHAIN && !want_chain(names, sample->callchain)) ||
	    (sample->fields & PERF_SAMPLE_BRANCH_STACK && !want_branches(names, &sample->branches)))
		return prec_fail_memory(err);
	return 0;
}

void kernel_names_begin_file(struct kernel_names *names)
{
	memset(names->recent, 0, sizeof(names->recent));
	prec_map_clear(&names->stored);
	names->has_all = false;
}

static int refresh_table(struct kernel_names *names, struct prec_error *err)
{
	const char *symbol;
	uint64_t hash;

	if (kernel_modules_hash(&hash, err))
		return -1;
	if (names->loaded && hash == names->modules_hash)
		return 0;
	names->loaded = true;
	names->has_all = false;
	names->modules_hash = hash;
	memset(names->recent, 0, sizeof(names->recent));
	if ((kernel_text_address(&symbol) || !symbol) &&
	    kallsyms_load(&names->table, "/proc/kallsyms", err))
		return -1;
	names->hidden = !names->table.count;
	if (!names->hidden)
		return 0;
	return say_problem(
		names->writer, err, PREC_KIND(kernel_symbols_hidden), "/proc/kallsyms",
		"/proc/kallsyms shows no addresses, so kernel code will have no names; record as root (CAP_SYSLOG) with kernel.kptr_restrict at 1 or 0");
}

struct symbol_lister {
	struct kernel_names *names;
	struct prec_buf text;
};

static int list_symbol(void *context, const struct kernel_symbol *symbol, struct prec_error *err)
{
	struct symbol_lister *listing = context;
	uint64_t hash = XXH3_64bits_withSeed(symbol->name, strlen(symbol->name), symbol->start);
	uint64_t *stored = prec_map_insert(&listing->names->stored, hash);

	if (stored && !(*stored)++)
		prec_buf_printf(&listing->text, "%" PRIx64 " %" PRIx64 " %s\n", symbol->start,
				symbol->size, symbol->name);
	return stored && !listing->text.failed ? 0 : prec_fail_memory(err);
}

static int by_value(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static int list_wanted(struct symbol_lister *listing, struct prec_error *err)
{
	struct kernel_names *names = listing->names;
	uint64_t *addresses = malloc(names->wanted.count * sizeof(*addresses));
	const struct prec_map_slot *slot;
	size_t count = 0;

	if (!addresses)
		return prec_fail_memory(err);
	for (size_t i = 0; (slot = prec_map_next(&names->wanted, &i));)
		addresses[count++] = slot->key;
	prec_map_free(&names->wanted);
	qsort(addresses, count, sizeof(*addresses), by_value);
	int result = kallsyms_find(&names->table, addresses, count, list_symbol, listing, err);

	free(addresses);
	return result;
}

static int list_all(struct symbol_lister *listing, struct prec_error *err)
{
	struct kernel_names *names = listing->names;

	names->wants_all = false;
	prec_map_free(&names->wanted);
	if (names->has_all)
		return 0;
	names->has_all = true;
	return kallsyms_find(&names->table, NULL, 0, list_symbol, listing, err);
}

/* An attachment for each listing, so that damage to one costs only its own names. */
static int attach(struct prec_writer *writer, const struct prec_buf *text, struct prec_error *err)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_KERNEL_SYMBOLS,
					     .name = "/proc/kallsyms" };

	return prec_writer_attach_whole(writer, &info, prec_buf_bytes(text), err);
}

int kernel_names_flush(struct kernel_names *names, struct prec_error *err)
{
	struct symbol_lister listing = { .names = names };

	if (!names->wanted.count && !names->wants_all)
		return 0;
	if (refresh_table(names, err))
		return -1;
	int result = names->wants_all ? list_all(&listing, err) : list_wanted(&listing, err);

	if (!result && listing.text.size)
		result = attach(names->writer, &listing.text, err);
	prec_buf_free(&listing.text);
	return result;
}
