/*
 * In order: the recording's own list; --kallsyms, which then is the only other; perf's cache; the
 * running kernel. A list from another boot of the same build is moved, without its modules.
 */
#include "converter/symbols/kernel/kernel_list.h"

#include "converter/symbols/kernel/kallsyms.h"
#include "converter/symbols/kernel/running_list.h"

#define REMEDY "supply that kernel's --kallsyms or --vmlinux"

void kernel_list_free(struct kernel_list *list)
{
	prec_buf_free(&list->text);
	symbol_table_free(&list->table);
}

/* A list that `recfile pack` found is no more sure to be of the same boot than it was there. */
static bool is_packed(const struct prec_attachment *attachment)
{
	const struct prec_attachment_info *info = &attachment->info;

	return info->kind == PREC_ATTACHMENT_KALLSYMS && info->name &&
	       !strcmp(info->name, KERNEL_PATH);
}

static bool read_attachments(struct sym_scope *scope, uint32_t kind, struct prec_buf *text)
{
	const struct prec_recording *recording = scope->recording;

	for (size_t i = 0; i < recording->attachment_count; i++) {
		size_t before = text->size;

		if (recording->attachments[i].info.kind != kind ||
		    is_packed(&recording->attachments[i]))
			continue;
		/* A line that was cut would give a wrong name. */
		if (!scope_read(scope, &recording->attachments[i], text))
			while (text->size > before && text->data[text->size - 1] != '\n')
				text->size--;
		if (text->size > before)
			prec_buf_u8(text, '\n');
	}
	return pool_check(&scope->store->pool, !text->failed) && text->size;
}

static bool load_recorded(struct sym_scope *scope, const struct kernel_facts *facts,
			  struct kernel_list *list)
{
	struct pool *pool = &scope->store->pool;
	struct kallsyms_marks marks;

	if (read_attachments(scope, PREC_ATTACHMENT_KALLSYMS, &list->text))
		kallsyms_add(pool, &list->text, facts->reference_name, &list->table, &marks);
	if (!list->table.count) {
		list->text.size = 0;
		if (read_attachments(scope, PREC_ATTACHMENT_KERNEL_SYMBOLS, &list->text))
			kallsyms_add_sized(pool, &list->text, &list->table);
	}
	list->is_recorded = list->table.count;
	return list->is_recorded;
}

static void move_list(struct symbol_table *table, uint64_t distance)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++)
		if (!table->items[i].group) {
			table->items[kept] = table->items[i];
			table->items[kept++].address += distance;
		}
	table->count = kept;
}

/* Why a list cannot be of the recording's kernel; or NULL. @same_build: a build id says it is. */
static const char *objection(const struct kernel_facts *facts, const struct kallsyms_marks *marks,
			     bool same_build)
{
	enum kallsyms_size size = kallsyms_compare_size(marks, facts->size);
	bool moved = marks->reference != facts->reference;

	if (!facts->reference)
		return NULL;
	if (!marks->reference || (!same_build && size == KALLSYMS_SIZE_DIFFERS))
		return "is of another kernel";
	if (moved && !same_build && size != KALLSYMS_SIZE_AGREES)
		return "is of another kernel, or another boot";
	return NULL;
}

/* The list's text is that of @path. */
static bool take_text(struct sym_scope *scope, const struct kernel_facts *facts, const char *path,
		      bool same_build, struct kernel_list *list)
{
	struct pool *pool = &scope->store->pool;
	struct kallsyms_marks marks;

	kallsyms_add(pool, &list->text, facts->reference_name, &list->table, &marks);
	if (!list->table.count) {
		list->reason = pool_printf(
			pool, "%s shows no addresses; read it as root, or " REMEDY, path);
		return false;
	}
	const char *why_not = objection(facts, &marks, same_build);

	if (why_not) {
		list->status = SYM_STATUS_MISMATCH;
		list->reason = pool_printf(pool, "%s %s; " REMEDY, path, why_not);
		list->table.count = 0;
		return false;
	}
	if (facts->reference && marks.reference != facts->reference)
		move_list(&list->table, facts->reference - marks.reference);
	list->source = path;
	list->status = same_build ? SYM_STATUS_OK : SYM_STATUS_UNVERIFIED;
	list->reason =
		same_build ? NULL : "no build id shows that this list is of the kernel that ran";
	return true;
}

static bool load_file(struct sym_scope *scope, const struct kernel_facts *facts, const char *path,
		      bool same_build, struct kernel_list *list)
{
	list->text.size = 0;
	path = pool_text(&scope->store->pool, path);
	return store_read_file(scope->store, path, &list->text) &&
	       take_text(scope, facts, path, same_build, list);
}

static bool load_packed(struct sym_scope *scope, const struct kernel_facts *facts,
			struct kernel_list *list)
{
	const struct prec_recording *recording = scope->recording;

	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *packed = &recording->attachments[i];

		list->text.size = 0;
		if (is_packed(packed) && scope_read(scope, packed, &list->text) &&
		    take_text(scope, facts, source_recording, packed->info.build_id.size, list))
			return true;
	}
	return false;
}

static bool is_running_build(const struct prec_build_id *id)
{
	struct prec_build_id running;

	return elf_notes_build_id("/sys/kernel/notes", &running) &&
	       prec_build_id_matches(&running, id);
}

static void load_from_machine(struct sym_scope *scope, const struct kernel_facts *facts,
			      struct kernel_list *list)
{
	bool has_id = facts->build_id.size;
	char cached[PATH_MAX];

	/* Without the address, not even the right build can be placed. */
	if (!facts->reference || (find_cached_kallsyms(&facts->build_id, cached) &&
				  load_file(scope, facts, cached, true, list)))
		return;
	if (has_id ? !is_running_build(&facts->build_id) : !scope->index.ran_on_this_kernel)
		return;
	if (running_list_take(&scope->store->running_list, &list->text))
		take_text(scope, facts, RUNNING_LIST_PATH, has_id, list);
	else
		load_file(scope, facts, RUNNING_LIST_PATH, has_id, list);
}

void kernel_list_load(struct sym_scope *scope, const struct kernel_facts *facts,
		      struct kernel_list *list)
{
	const char *given = scope->store->options.kallsyms;

	if (load_recorded(scope, facts, list)) {
		list->status = SYM_STATUS_OK;
		list->source = source_recording;
	} else {
		list->status = SYM_STATUS_MISSING;
		list->reason = "the recording has no kernel symbols; " REMEDY;
		if (!given && !load_packed(scope, facts, list))
			load_from_machine(scope, facts, list);
		else if (given && !load_file(scope, facts, given, false, list))
			scope_note(scope, PREC_KIND(kernel_symbols_refused), given, "%s",
				   list->reason ? list->reason : "");
	}
	running_list_drop(&scope->store->running_list);
	symbol_table_finish(&scope->store->pool, &list->table);
}
