#include "recorder/probe/functions.h"

#include <stdio.h>

#include "libformat/binary/demangle.h"
#include "libformat/binary/elf_symtab.h"
#include "libformat/cli/message.h"
#include "recorder/probe/code.h"

int functions_open(const char *path, struct elf_file **ret, struct prec_error *err)
{
	if (elf_file_open(path, ret, err))
		return err->code == PREC_ERROR_MALFORMED
			       ? refuse(err, "%s is not an ELF file", path)
			       : -1;
	if (!elf_file_map(*ret, err))
		return 0;
	elf_file_release(*ret);
	return -1;
}

/* Past the arguments of a template, which begin at @text. */
static const char *skip_template(const char *text)
{
	int depth = 0;

	do
		depth += (*text == '<') - (*text == '>');
	while (*++text && depth);
	return text;
}

/*
 * Whether @text is @name, but for spaces, and for what @name leaves out of these: the arguments of
 * templates, nameless namespaces, and tags such as [abi:cxx11].
 */
static bool reads_as(const char *text, const char *name)
{
	static const char nameless[] = "(anonymous namespace)::";

	for (bool is_operator = strstr(text, "operator<");; text++, name++) {
		name += strspn(name, " ");
		text += strspn(text, " ");
		if (*name != '(' && prec_starts_with(text, nameless))
			text += strlen(nameless);
		while (*name != '[' && prec_starts_with(text, "[abi:") && strchr(text, ']'))
			text = strchr(text, ']') + 1;
		if (*name != '<' && *text == '<' && !is_operator)
			text = skip_template(text);
		if (*text != *name || !*text)
			return *text == *name;
	}
}

/* Without the suffix of a clone, or NULL for a part of a function, which has no call of its own. */
static const char *whole_function(const char *symbol, char *room, size_t size)
{
	static const char *const clones[] = { ".constprop.", ".isra.",	 ".lto_priv.",
					      ".llvm.",	     ".__uniq.", ".specialized" };

	if (strstr(symbol, ".cold") || strstr(symbol, ".part.") || strlen(symbol) >= size)
		return NULL;
	memcpy(room, symbol, strlen(symbol) + 1);
	for (size_t i = 0; i < PREC_COUNT_OF(clones); i++) {
		char *suffix = strstr(room, clones[i]);

		if (suffix)
			*suffix = '\0';
	}
	return room;
}

static bool is_exactly(const char *symbol, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(symbol, name, length) &&
	       (!symbol[length] || prec_starts_with(symbol + length, "@@"));
}

static bool matches(const struct function_search *search, const char *symbol)
{
	static char whole[DEMANGLE_MAX_BYTES], readable[DEMANGLE_MAX_BYTES];

	if (is_exactly(symbol, search->name))
		return true;
	if (search->is_loose) {
		symbol = whole_function(symbol, whole, sizeof(whole));
		if (!symbol || !strcmp(symbol, search->name))
			return symbol;
		if (!strchr(search->name, '(') || !demangle_in_full(symbol, readable) ||
		    !reads_as(readable, search->name))
			demangle(symbol, readable);
		if (reads_as(readable, search->name))
			return true;
		symbol = readable;
	}
	if (search->see_name)
		search->see_name(search->context, symbol);
	return false;
}

int functions_add(struct function_search *search, const struct found_function *function,
		  struct prec_error *err)
{
	for (size_t i = 0; i < search->count; i++) {
		if (search->items[i].offset != function->offset)
			continue;
		search->items[i].is_exact |= function->is_exact;
		return 0;
	}
	if (!prec_grow(search->items, search->capacity, search->count + 1))
		return prec_fail_memory(err);
	search->items[search->count++] = *function;
	return 0;
}

static void describe(const struct elf_symbol *symbol, const char *sought,
		     struct found_function *function)
{
	static char readable[DEMANGLE_MAX_BYTES];

	function->size = symbol->size;
	function->is_global = symbol->binding == STB_GLOBAL;
	function->is_exact = is_exactly(symbol->name, sought);
	snprintf(function->label, sizeof(function->label), "%.*s", (int)sizeof(function->label) - 1,
		 demangle_in_full(symbol->name, readable) ? readable : symbol->name);
}

static int search_table(const struct elf_file *file, struct elf_symtab table,
			struct function_search *search, struct prec_error *err)
{
	struct found_function function;
	struct elf_symbol symbol;

	for (size_t i = 0; elf_symtab_get(&table, i, &symbol); i++) {
		if (symbol.is_hidden || !symbol.section ||
		    (symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC) ||
		    !matches(search, symbol.name) ||
		    !code_offset(file, symbol.value, &function.offset))
			continue;
		search->has_indirect |= symbol.type == STT_GNU_IFUNC;
		function.is_go = code_is_go(file) && strchr(symbol.name, '.') &&
				 !strstr(symbol.name, ".abi0");
		describe(&symbol, search->name, &function);
		if (functions_add(search, &function, err))
			return -1;
	}
	return 0;
}

static int open_mapped(const char *path, uint64_t offset, struct elf_file **ret,
		       struct prec_error *err)
{
	(void)offset;
	return functions_open(path, ret, err);
}

static int search_debug_file(struct elf_file *file, struct function_search *search,
			     struct prec_error *err)
{
	struct file_identity identity = { .file = { .path = file->source,
						    .build_id = file->build_id } };
	struct file_finder finder = { .open = open_mapped };
	const struct prec_recording nothing = { 0 };
	const struct recording_index here = { .recording = &nothing, .host = HOST_SAME };
	struct build_files files = { 0 };

	build_files_adopt(&files, file);
	int result = find_build_files(&finder, &here, &identity, &files, err);

	if (!result && files.symbols)
		result = search_table(file, elf_symtab_of(files.symbols, SHT_SYMTAB), search, err);
	build_files_release(&files);
	file_finder_deinit(&finder);
	return result;
}

int functions_find(struct elf_file *file, struct function_search *search, struct prec_error *err)
{
	if (search_table(file, elf_symtab_of(file, SHT_DYNSYM), search, err))
		return -1;
	if (search->count && !search->is_loose)
		return 0;
	if (!file->has_symbols)
		return search->count ? 0 : search_debug_file(file, search, err);
	return search_table(file, elf_symtab_of(file, SHT_SYMTAB), search, err);
}
