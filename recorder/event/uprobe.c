#include "recorder/event/uprobe.h"

#include <stdlib.h>

#include "libformat/binary/elf_symtab.h"
#include "libformat/cli/message.h"
#include "recorder/event/hint.h"
#include "recorder/probe/code.h"
#include "recorder/probe/exits.h"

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

static int place_at_exits(const struct elf_file *file, struct event *event, struct prec_error *err)
{
	struct function_exits exits = { 0 };
	bool failed = exits_find(file, event->attr.config2, &exits, err) ||
		      event_set_text(&event->exits, err, "%s%s", (char *)exits.returns.data,
				     (char *)exits.tail_calls.data);

	event->tail_calls_at = exits.returns.size;
	if (!failed)
		event->attr.config2 = strtoull(event->exits, NULL, 0);
	prec_buf_free(&exits.returns);
	prec_buf_free(&exits.tail_calls);
	return failed ? -1 : 0;
}

int uprobe_locate(struct event *event, const char *name, bool on_return, struct prec_error *err)
{
	struct elf_file *file;
	uint64_t start = 0;

	if (elf_file_open(event->probe, &file, err)) {
		/* An offset alone is the kernel's to judge. */
		if (!*name && !on_return)
			return 0;
		return err->code == PREC_ERROR_MALFORMED
			       ? refuse(err, "%s is not an ELF file", event->probe)
			       : -1;
	}
	bool failed = elf_file_map(file, err) ||
		      (*name && find_function(file, event->probe, name, &start, err));

	event->attr.config2 += start;
	failed = failed || (on_return ? place_at_exits(file, event, err)
				      : code_check_place(file, event->attr.config2, err));
	elf_file_release(file);
	return failed ? -1 : 0;
}

/* The file of the kernel's return probe @tracepoint, whose line is "r:SYSTEM/NAME PATH:0xOFFSET".
 */
static const char *cut_out_path(char *list, const char *tracepoint)
{
	char start[2 * NAME_MAX + 8];
	int length = snprintf(start, sizeof(start), "r:%s ", tracepoint);

	*strrchr(start, ':') = '/';
	char *line = strstr(list, start);
	char *end = line ? strstr(line + length, ":0x") : NULL;

	if (!end)
		return NULL;
	*end = '\0';
	return line + length;
}

/* NULL too if the file cannot be read. */
static const char *hazard_of(const char *path)
{
	struct prec_error ignored;
	struct elf_file *file;

	if (elf_file_open(path, &file, &ignored))
		return NULL;
	const char *hazard = elf_file_map(file, &ignored) ? NULL : exits_kernel_hazard(file);

	elf_file_release(file);
	return hazard;
}

int uprobe_check_defined(const struct event_catalog *catalog, const struct event *event,
			 struct prec_error *err)
{
	struct prec_buf list = { 0 };
	const char *path = NULL;

	if (!strstr(event->format, "__probe_ret_ip"))
		return 0;
	if (pseudofs_read_all(&list, PROBE_LIST_BYTES, catalog->tracefs, "../uprobe_events"))
		path = cut_out_path((char *)list.data, event->tracepoint);
	const char *hazard = path ? hazard_of(path) : NULL;

	if (hazard) {
		(void)refuse(err,
			     "%s is one of the kernel's return probes, which can kill %s, since %s",
			     event->tracepoint, path, hazard);
		prec_error_remedy(err, "use uretprobe:PATH:FUNCTION, which is safe");
	}
	prec_buf_free(&list);
	return hazard ? -1 : 0;
}
