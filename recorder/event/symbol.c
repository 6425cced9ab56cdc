#include "recorder/event/symbol.h"

#include "libformat/binary/elf_symtab.h"
#include "libformat/cli/message.h"
#include "recorder/event/hint.h"

struct search {
	const char *name;
	bool found, ambiguous, indirect;
	uint64_t offset;
	struct spelling_hint hint;
	bool wants_hint;
};

static void consider(const struct elf_symbol *symbol, struct search *search)
{
	const struct elf_section *home = symbol->section;
	size_t length = strlen(search->name);
	uint64_t offset = symbol->value - home->address;

	if (search->wants_hint)
		hint_consider(&search->hint, symbol->name);
	if (strncmp(symbol->name, search->name, length) != 0 ||
	    (symbol->name[length] && !prec_starts_with(symbol->name + length, "@@")) ||
	    home->type != SHT_PROGBITS || offset >= home->contents.size)
		return;
	offset += home->offset;
	search->ambiguous |= search->found && offset != search->offset;
	search->indirect |= symbol->type == STT_GNU_IFUNC;
	search->found = true;
	search->offset = offset;
}

static void search_table(struct elf_symtab table, struct search *search)
{
	struct elf_symbol symbol;

	for (size_t i = 0; elf_symtab_get(&table, i, &symbol); i++)
		if (!symbol.is_hidden && symbol.section &&
		    (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC))
			consider(&symbol, search);
}

static void search_file(const struct elf_file *file, struct search *search)
{
	search_table(elf_symtab_of(file, SHT_DYNSYM), search);
	if (!search->found)
		search_table(elf_symtab_of(file, SHT_SYMTAB), search);
}

static int find_function(const struct elf_file *file, const char *path, const char *name,
			 uint64_t *ret, struct prec_error *err)
{
	struct search search = { .name = name };

	search_file(file, &search);
	if (search.ambiguous) {
		(void)refuse(err, "%s has several functions called '%s'", path, name);
		return advise(err, "give the file offset of one, which objdump -dF shows");
	}
	if (search.indirect) {
		(void)refuse(
			err,
			"'%s' in %s only chooses, at start-up, which function will do its work",
			name, path);
		return advise(err,
			      "probe that function, by the file offset that objdump -dF shows");
	}
	if (search.found) {
		*ret = search.offset;
		return 0;
	}

	search.wants_hint = true;
	hint_init(&search.hint, name);
	search_file(file, &search);
	(void)refuse(err, "%s has no function '%s'", path, name);
	if (*search.hint.nearest)
		return hint_advise(&search.hint, err);
	return advise(err,
		      "give its name as nm shows it, or its file offset if the file is stripped");
}

int symbol_file_offset(const char *path, const char *name, uint64_t *ret, struct prec_error *err)
{
	struct elf_file *file;

	if (elf_file_open(path, &file, err))
		return err->code == PREC_ERROR_MALFORMED
			       ? refuse(err, "%s is not an ELF file", path)
			       : -1;
	int result = elf_file_map(file, err) ? -1 : find_function(file, path, name, ret, err);

	elf_file_release(file);
	return result;
}
