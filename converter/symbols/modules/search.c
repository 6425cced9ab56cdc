/*
 * The places to look, in order. A recording without a build id for a file leaves only its path and
 * name to go by; once a file is accepted on those, its own build id finds its debug files.
 */
#include "converter/symbols/modules/search.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "converter/symbols/modules/debug_dirs.h"
#include "converter/symbols/modules/debuginfod.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct search {
	struct sym_scope *scope;
	struct pool *pool;
	const struct identity *identity;
	struct binary *binary;
	struct prec_build_id id; /* What is sought; empty until a file says. */
	const char *symfs;	 /* Or NULL. */
	bool dwarf_only;
};

static struct search begin(struct sym_scope *scope, const struct identity *identity,
			   struct binary *binary)
{
	bool id_from_file = !identity->file.build_id.size && binary->code;

	return (struct search){
		.scope = scope,
		.pool = &scope->store->pool,
		.identity = identity,
		.binary = binary,
		.id = id_from_file ? binary->code->build_id : identity->file.build_id,
		.symfs = scope->store->options.symfs,
	};
}

static bool is_done(const struct search *search)
{
	return search->binary->dwarf && (search->binary->code || search->dwarf_only);
}

static void reject(struct search *search, const struct elf_file *file)
{
	if (!search->binary->rejected)
		search->binary->rejected = file->source;
}

/* Takes @file, which may be NULL. */
static void offer_by_id(struct search *search, struct elf_file *file)
{
	if (file && prec_build_id_matches(&file->build_id, &search->id))
		binary_adopt(search->binary, file);
	else if (file)
		reject(search, file);
	elf_file_release(file);
}

static void try_path(struct search *search, const char *path)
{
	if (!is_done(search))
		offer_by_id(search, elf_file_open(search->pool, path));
}

/* A path of the target's: under --symfs, and then here. */
static void try_target_path(struct search *search, const char *path)
{
	if (!path || *path != '/' || is_done(search))
		return;
	if (search->symfs)
		try_path(search, pool_printf(search->pool, "%s%s", search->symfs, path));
	try_path(search, path);
}

static struct elf_file *open_attachment(struct search *search,
					const struct prec_attachment *attachment)
{
	struct prec_buf image = { 0 };

	if (scope_read(search->scope, attachment, &image))
		return elf_file_from_image(search->pool, &image, "recording");
	prec_buf_free(&image);
	return NULL;
}

static struct elf_file *open_own_vdso(struct pool *pool)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct prec_buf image = { 0 };

	if (!header)
		return NULL;
	prec_buf_put(&image, header, header->e_shoff + header->e_shnum * header->e_shentsize);
	return pool_check(pool, !image.failed) ? elf_file_from_image(pool, &image, "running kernel")
					       : NULL;
}

const char *search_perf_cache(struct pool *pool, const struct prec_build_id *id, const char *kind)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	const char *hex = build_id_text(pool, id);

	if (!folder && home)
		folder = pool_printf(pool, "%s/.debug", home);
	if (!folder || !hex)
		return NULL;
	return pool_printf(pool, "%s/.build-id/%.2s/%s%s%s", folder, hex, hex + 2, *kind ? "/" : "",
			   kind);
}

static void try_supplied_by_id(struct search *search)
{
	const struct prec_attachment *attachment = NULL;

	while (!is_done(search) &&
	       (attachment = scope_attachment_with_id(search->scope, &search->id, attachment)))
		offer_by_id(search, open_attachment(search, attachment));
	if (is_done(search))
		return;
	for (const struct debug_dir_file *file =
		     debug_dirs_with_id(search->scope->store, &search->id);
	     file; file = file->next)
		try_path(search, file->path);
}

static void try_stores_by_id(struct search *search)
{
	/* Old versions of perf kept the file itself where newer ones keep a folder. */
	static const char *const kinds[] = { "elf", "debug", "vdso", "" };
	const char *hex = build_id_text(search->pool, &search->id);

	if (!hex)
		return;
	try_target_path(search,
			pool_printf(search->pool, SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug", hex,
				    hex + 2));
	for (size_t i = 0; i < PREC_COUNT_OF(kinds) && !is_done(search); i++)
		try_path(search, search_perf_cache(search->pool, &search->id, kinds[i]));
}

static const char *folder_of(struct pool *pool, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? pool_printf(pool, "%.*s", (int)(slash - path), path) : ".";
}

/* Where there is no build id, the link's checksum stands in for it. */
static void try_linked_file(struct search *search, const char *path, uint32_t checksum)
{
	struct elf_file *file = is_done(search) ? NULL : elf_file_open(search->pool, path);

	if (!file || search->id.size) {
		offer_by_id(search, file);
		return;
	}
	struct prec_bytes bytes = elf_file_bytes(file);

	if (libdeflate_crc32(0, bytes.data, bytes.size) == checksum)
		binary_adopt(search->binary, file);
	elf_file_release(file);
}

static void try_debug_link(struct search *search)
{
	const struct elf_file *code = search->binary->code;
	struct pool *pool = search->pool;
	GElf_Word checksum;
	const char *name = code ? dwelf_elf_gnu_debuglink(code->elf, &checksum) : NULL;

	if (!name || is_done(search))
		return;
	const char *root = search->symfs ? search->symfs : "";
	const char *target = folder_of(pool, search->identity->file.path);
	const char *const folders[] = {
		strchr(code->source, '/') ? folder_of(pool, code->source) : NULL,
		target ? pool_printf(pool, "%s%s", root, target) : NULL,
		target ? pool_printf(pool, "%s" SYSTEM_DEBUG_DIR "%s", root, target) : NULL,
	};

	for (size_t i = 0; i < PREC_COUNT_OF(folders); i++) {
		if (!folders[i])
			continue;
		try_linked_file(search, pool_printf(pool, "%s/%s", folders[i], name), checksum);
		try_linked_file(search, pool_printf(pool, "%s/.debug/%s", folders[i], name),
				checksum);
	}
	for (const struct debug_dir_file *file = debug_dirs_named(search->scope->store, name); file;
	     file = file->next)
		try_linked_file(search, file->path, checksum);
}

static void try_names_by_id(struct search *search)
{
	const char *path = search->identity->file.path;

	try_target_path(search, path);
	if (search->symfs)
		try_path(search, pool_printf(search->pool, "%s/%s", search->symfs, basename(path)));
	if (search->binary->code)
		return;
	for (const struct debug_dir_file *file =
		     debug_dirs_named(search->scope->store, basename(path));
	     file; file = file->next)
		try_path(search, file->path);
	if (!strcmp(path, VDSO_PATH) && !search->binary->code) {
		const char *rejected = search->binary->rejected;

		offer_by_id(search, open_own_vdso(search->pool));
		search->binary->rejected = rejected;
	}
}

/* Takes @file, which may be NULL. */
static void offer_unverified(struct search *search, struct elf_file *file, bool supplied)
{
	bool is_another_build = file && search->binary->code &&
				!prec_build_id_matches(&file->build_id, &search->id) &&
				!search->identity->file.digest;

	if (file && !is_another_build &&
	    identity_allows(search->scope, search->identity, file, supplied)) {
		binary_adopt(search->binary, file);
		search->id = search->binary->code->build_id;
	} else if (file) {
		reject(search, file);
	}
	elf_file_release(file);
}

static bool is_attachment_for(const struct prec_attachment *attachment, uint32_t kind,
			      const struct prec_binary *file)
{
	const struct prec_attachment_info *info = &attachment->info;

	return info->kind == kind && info->name && same_path(info->name, file->path) &&
	       (!info->inode || !file->inode || info->inode == file->inode);
}

static void try_names_unverified(struct search *search)
{
	const struct prec_recording *recording = search->scope->recording;
	const char *path = search->identity->file.path;
	struct pool *pool = search->pool;

	for (size_t i = 0; i < recording->attachment_count; i++)
		if (is_attachment_for(&recording->attachments[i], PREC_ATTACHMENT_ELF,
				      &search->identity->file))
			offer_unverified(search,
					 open_attachment(search, &recording->attachments[i]), true);
	if (!strcmp(path, VDSO_PATH) && !search->binary->code &&
	    scope_ran_on_this_kernel(search->scope))
		offer_unverified(search, open_own_vdso(pool), true);
	if (*path != '/')
		return;
	if (search->symfs) {
		const char *whole = pool_printf(pool, "%s%s", search->symfs, path);
		const char *flat = pool_printf(pool, "%s/%s", search->symfs, basename(path));

		offer_unverified(search, elf_file_open(pool, whole), true);
		offer_unverified(search, elf_file_open(pool, flat), true);
	}
	if (!search->symfs || search->identity->file.digest)
		offer_unverified(search, elf_file_open(pool, path), false);
	for (const struct debug_dir_file *file =
		     debug_dirs_named(search->scope->store, basename(path));
	     file; file = file->next)
		offer_unverified(search, elf_file_open(pool, file->path), true);
}

/* simpleperf stores the symbols that were hit, in place of the file. */
static void try_listed_symbols(struct search *search)
{
	const struct prec_recording *recording = search->scope->recording;
	struct prec_buf *listed = &search->binary->listed;

	for (size_t i = 0; i < recording->attachment_count; i++)
		if (is_attachment_for(&recording->attachments[i], PREC_ATTACHMENT_SYMBOLS,
				      &search->identity->file)) {
			size_t before = listed->size;

			if (!scope_read(search->scope, &recording->attachments[i], listed))
				listed->size = before;
		}
}

void search_locally(struct sym_scope *scope, const struct identity *identity, struct binary *binary)
{
	struct search search = begin(scope, identity, binary);
	const char *path = identity->file.path;

	if (!search.id.size)
		try_names_unverified(&search);
	if (search.id.size) {
		try_supplied_by_id(&search);
		try_names_by_id(&search);
		try_stores_by_id(&search);
	}
	try_debug_link(&search);
	if (search.id.size && *path == '/') {
		try_target_path(&search,
				pool_printf(search.pool, SYSTEM_DEBUG_DIR "%s.debug", path));
		try_target_path(&search, pool_printf(search.pool, SYSTEM_DEBUG_DIR "%s", path));
	}
	if (!binary->symbols)
		try_listed_symbols(&search);
}

void search_target_path(struct sym_scope *scope, const struct identity *identity,
			struct binary *binary, const char *path)
{
	struct search search = begin(scope, identity, binary);

	try_target_path(&search, path);
}

static void try_server(struct search *search, enum debuginfod_file which)
{
	struct sym_store *store = search->scope->store;

	if (store->debuginfod && search->id.size && !is_done(search))
		try_path(search, debuginfod_fetch(store, &search->id, which));
}

void search_servers(struct sym_scope *scope, const struct identity *identity, struct binary *binary)
{
	const struct sym_options *options = &scope->store->options;
	struct search search = begin(scope, identity, binary);

	if (!binary->code)
		try_server(&search, DEBUGINFOD_EXECUTABLE);
	if (!binary->dwarf && !(binary->symbols && options->no_lines && options->no_inline))
		try_server(&search, DEBUGINFOD_DEBUG_INFO);
}

struct elf_file *search_shared_dwarf(struct sym_scope *scope, const struct elf_file *referrer,
				     const char *path, const struct prec_build_id *id)
{
	struct identity identity = { .file = { .path = path, .build_id = *id } };
	struct binary *found = binary_create(&scope->store->pool);

	if (!found)
		return NULL;
	struct search search = begin(scope, &identity, found);
	char *real = realpath(referrer->source, NULL);
	const char *folder = real ? folder_of(search.pool, real) : NULL;

	pool_check_errno(search.pool);
	search.dwarf_only = true;
	try_supplied_by_id(&search);
	try_target_path(&search, path);
	if (folder && *path != '/')
		try_path(&search, pool_printf(search.pool, "%s/%s", folder, path));
	try_stores_by_id(&search);
	/* One that holds only strings has no .debug_info, and so counts as plain contents. */
	if (!found->code)
		try_server(&search, DEBUGINFOD_DEBUG_INFO);
	struct elf_file *shared = found->code ? elf_file_hold(found->code) : NULL;

	free(real);
	binary_release(found);
	return shared;
}
