#include "recorder/probe/kernel_functions.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "libformat/binary/listing.h"
#include "recorder/system/pseudofs.h"

#define KALLSYMS_BYTES (256 << 20)

struct listed_kernel {
	struct prec_buf text;
	struct listed_symbol *items; /* Those that have an address. */
	size_t count, capacity;
};

static int load_list(struct listed_kernel *list, struct prec_error *err)
{
	struct listed_symbol symbol;
	struct listing listing;

	if (!pseudofs_read_all(&list->text, KALLSYMS_BYTES, AT_FDCWD, "/proc/kallsyms"))
		return prec_fail_os(err, errno, "cannot read /proc/kallsyms");
	if (!listing_begin(&listing, &list->text))
		return prec_fail_memory(err);
	while (listing_next_kallsyms(&listing, &symbol)) {
		if (!symbol.address)
			continue;
		if (!prec_grow(list->items, list->capacity, list->count + 1))
			return prec_fail_memory(err);
		list->items[list->count++] = symbol;
	}
	if (list->count)
		return 0;
	prec_error_set(err, PREC_ERROR_SYSTEM, 0,
		       "/proc/kallsyms hides the addresses of the kernel's functions");
	return advise(
		err,
		"put '@ FILE' after a function of a program; for the kernel's, run rec as root with kernel.kptr_restrict below 2");
}

static void free_list(struct listed_kernel *list)
{
	prec_buf_free(&list->text);
	free(list->items);
}

/* The list has no sizes, so a function ends where the next symbol starts. 0 for the last. */
static uint64_t size_at(const struct listed_kernel *list, uint64_t address)
{
	uint64_t size = 0;

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].address > address &&
		    (!size || list->items[i].address - address < size))
			size = list->items[i].address - address;
	return size;
}

int kernel_functions_find(struct function_search *search, struct prec_error *err)
{
	struct listed_kernel list = { 0 };
	int result = load_list(&list, err);

	for (size_t i = 0; !result && i < list.count; i++) {
		const struct listed_symbol *symbol = &list.items[i];

		if (!kallsyms_is_code(symbol->type) || strcmp(symbol->name, search->name) != 0)
			continue;
		struct found_function function = {
			.offset = symbol->address,
			.size = size_at(&list, symbol->address),
			.is_global = symbol->type == 'T' || symbol->type == 'W',
		};

		snprintf(function.label, sizeof(function.label), "%s",
			 symbol->module ? symbol->module : "[kernel]");
		result = functions_add(search, &function, err);
	}
	free_list(&list);
	return result;
}

int kernel_functions_span(struct found_function *ret, struct prec_error *err)
{
	uint64_t first = UINT64_MAX, last = 0, page = getpagesize();
	struct listed_kernel list = { 0 };
	int result = load_list(&list, err);

	for (size_t i = 0; i < list.count; i++) {
		if (!kallsyms_is_code(list.items[i].type))
			continue;
		first = MIN(first, list.items[i].address);
		last = MAX(last, list.items[i].address);
	}
	/* The last is taken to end within a page of its own. */
	*ret = (struct found_function){ .offset = first,
					.size = roundup(last, page) + page - first };
	free_list(&list);
	return result;
}
