#include "converter/symbols/file.h"

#include "converter/symbols/modules/search.h"

#include <inttypes.h>

/* Offsets come from the recording, else from the mapped file, else from a debug file's sizes. */
static void find_segments(struct module *module)
{
	const struct binary *binary = module->binary;
	const struct elf_file *debug =
		binary->files.symbols ? binary->files.symbols : binary->files.dwarf;
	struct prec_binary *file = &module->identity.file;
	struct pool *pool = &module->store->pool;
	struct prec_segment code;
	size_t code_count = 0;

	if (file->segment_count)
		return;
	if (binary->files.code) {
		file->segments = pool_copy(pool, binary->files.code->segments,
					   binary->files.code->segment_count * sizeof(code));
		file->segment_count = file->segments ? binary->files.code->segment_count : 0;
		return;
	}
	for (size_t i = 0; debug && i < debug->segment_count; i++)
		if (debug->segments[i].flags & PF_X) {
			code = debug->segments[i];
			code_count++;
		}
	if (code_count == 1 && identity_place_segment(&module->identity, &code) &&
	    (file->segments = pool_copy(pool, &code, sizeof(code))))
		file->segment_count = 1;
}

static const char *source_of_names(const struct binary *binary)
{
	if (binary->files.symbols)
		return binary->files.symbols->source;
	if (binary->listed.size)
		return "recording";
	if (binary->files.dwarf)
		return binary->files.dwarf->source;
	return binary->files.code ? binary->files.code->source : NULL;
}

static void settle_unfound(struct module *module)
{
	const char *rejected = module->binary->files.rejected;
	struct pool *pool = &module->store->pool;

	if (rejected)
		module_settle(module, SYM_STATUS_MISMATCH, NULL,
			      pool_printf(pool,
					  "%s is not the file that ran; " SUPPLY_IT
					  ", or record with --embed",
					  rejected));
	else if (module->public.kind == SYM_KIND_VDSO)
		module_settle(module, SYM_STATUS_MISSING, NULL,
			      "this vDSO was not stored; convert on the machine that recorded");
	else
		module_settle(module, SYM_STATUS_MISSING, NULL,
			      "the file was not found; " SUPPLY_IT ", or record with --embed");
}

static void settle_file(struct module *module)
{
	const struct binary *binary = module->binary;
	const char *source = source_of_names(binary);

	find_segments(module);
	if (!source)
		settle_unfound(module);
	else if (!module->identity.file.segment_count)
		module_settle(module, SYM_STATUS_MISSING, NULL,
			      "its symbols cannot be placed without the file that ran; " SUPPLY_IT);
	else if (!module->identity.file.build_id.size &&
		 (binary->files.code || !binary->listed.size))
		module_settle(
			module, SYM_STATUS_UNVERIFIED, source,
			binary_has_names(binary)
				? "the recording has no build id to check the file by"
				: "the file is stripped, and the recording has no build id to "
				  "check it by; supply its debug file with --debug-dir");
	else if (!binary_has_names(binary) && module->public.kind != SYM_KIND_VDSO)
		module_settle(module, SYM_STATUS_STRIPPED, source,
			      "the file is stripped; install its debug symbols, or supply them "
			      "with --debug-dir or --debuginfod");
	else
		module_settle(module, SYM_STATUS_OK, source, NULL);
}

static void load_file(struct module *module)
{
	struct sym_store *store = module->store;

	module->binary = registry_find(&store->binaries, module->binary_key);
	if (module->binary) {
		module->binary->references++;
	} else {
		module->binary = binary_create(&store->pool);
		if (!module->binary)
			return;
		search_locally(store->scope, &module->identity, module->binary);
		/* Another path may yet lead to a build that this one did not. */
		if (module->binary->files.code)
			registry_put(&store->pool, &store->binaries, module->binary_key,
				     module->binary);
	}
	settle_file(module);
}

static void open_file(struct module *module)
{
	if (module->public.kind == SYM_KIND_VDSO)
		return;
	if (module->store->debuginfod && !module->binary->indexed)
		search_servers(module->store->scope, &module->identity, module->binary);
	settle_file(module);
}

static const struct module_ops file_ops = { .load = load_file, .open = open_file };

/* What must be equal for two mappings to have the same names, whatever their paths. */
static const char *binary_key(struct sym_scope *scope, const struct file_identity *identity)
{
	const struct prec_binary *file = &identity->file;
	const struct prec_attachment *attachment = NULL;
	struct pool *pool = &scope->store->pool;
	const char *hex = build_id_text(pool, &file->build_id);
	uint64_t attached_bytes = 0;

	if (!hex)
		return pool_printf(pool, "%u %" PRIx64 " %x:%x %" PRIu64 " %" PRIu64 " %d %s",
				   scope->store->scope_count, file->digest, file->major,
				   file->minor, file->inode, file->generation, identity->replaced,
				   file->path);
	/* A recording that brings files or symbols of its own must not get an earlier one's. */
	while ((attachment = attachment_with_id(&scope->index, &file->build_id, attachment)))
		attached_bytes += attachment->size;
	return pool_printf(pool, "%s %" PRIu64 " %u", hex, attached_bytes,
			   scope->index.lists_symbols ? scope->store->scope_count : 0);
}

static struct module *add_file(struct sym_scope *scope, const struct file_identity *identity,
			       enum sym_kind kind, const char *key)
{
	const struct prec_binary *file = &identity->file;
	struct sym_store *store = scope->store;
	bool is_vdso = kind == SYM_KIND_VDSO;
	struct module *module = module_create(
		store, &file_ops, kind, is_vdso ? VDSO_PATH : basename(file->path), file->path);

	if (!module)
		return NULL;
	module->identity = *identity;
	module->identity.file.segments = pool_copy(&store->pool, file->segments,
						   file->segment_count * sizeof(*file->segments));
	module->public.build_id = build_id_text(&store->pool, &file->build_id);
	module->binary_key = binary_key(scope, identity);
	registry_put(&store->pool, &store->modules, key, module);
	return module;
}

/* Whether a module that was first seen at another path, or with less known of it, will do. */
static bool serves(struct module *module, const struct file_identity *identity)
{
	if (module->identity.file.path == identity->file.path &&
	    (module->identity.file.segment_count || !identity->file.segment_count))
		return true;
	module_load(module);
	return module->binary && module->binary->files.code;
}

struct module *file_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			 enum sym_kind kind)
{
	struct sym_store *store = scope->store;
	struct file_identity identity;

	identity_of_mapping(scope, mapping, &identity);
	const char *path = identity.file.path;
	const char *prefix = path ? binary_key(scope, &identity) : NULL;

	if (!prefix)
		return NULL;
	const char *key = pool_printf(&store->pool, "%s %s", prefix, basename(path));
	struct module *module = registry_find(&store->modules, key);

	if (module && !serves(module, &identity)) {
		key = pool_printf(&store->pool, "%s %zu at %s", prefix, identity.file.segment_count,
				  path);
		module = registry_find(&store->modules, key);
	}
	if (!module)
		module = add_file(scope, &identity, kind, key);
	if (module && !module->identity.map_size) {
		module->identity.map_offset = identity.map_offset;
		module->identity.map_size = identity.map_size;
	}
	return module;
}

static bool is_64_bit(const char *arch)
{
	return arch && (strstr(arch, "64") || !strcmp(arch, "s390x"));
}

/* A 32-bit process has a vDSO of its own under the same name, and perf calls that "[vdso32]". */
struct module *file_bind_vdso(struct sym_scope *scope, struct sym_mapping mapping)
{
	const struct prec_recording *recording = scope->recording;

	if (mapping.address <= UINT32_MAX &&
	    is_64_bit(recorded_fact(&scope->index, PREC_FACT_ARCH)))
		mapping.path = "[vdso32]";
	mapping.file_offset = 0;
	if (!mapping.build_id_size && !recorded_binary_at(&scope->index, mapping.path, NULL))
		for (size_t i = 0; i < recording->attachment_count; i++) {
			const struct prec_attachment_info *info = &recording->attachments[i].info;

			if (info->kind == PREC_ATTACHMENT_ELF && info->name &&
			    !strcmp(info->name, mapping.path)) {
				mapping.build_id = info->build_id.bytes;
				mapping.build_id_size = info->build_id.size;
				break;
			}
		}
	return file_bind(scope, &mapping, SYM_KIND_VDSO);
}
