#include "converter/symbols/file.h"

#include "converter/symbols/modules/search.h"

#include <inttypes.h>

/* Without a file, the addresses are those of the recording's segments, or else offsets. */
static void find_layout(struct module *module)
{
	const struct elf_file *base = build_files_base(&module->binary->files);
	const struct file_identity *identity = &module->identity;
	struct code_layout *layout = &module->layout;

	if (!base || !layout_of_mapping(identity, base, layout))
		*layout = (struct code_layout){ identity->file.segments,
						identity->file.segment_count, 0, 0 };
	const struct prec_segment *code =
		main_code_segment(layout->segments, layout->segment_count);

	module->public.layout = (struct sym_layout){
		.is_placed = code,
		.address = code ? code->address + layout->address_shift : identity->map_address,
		.size = code ? code->memory_size : identity->map_size,
		.file_offset = identity->map_offset,
		.digest = identity->file.digest,
	};
}

static enum sym_detail detail_of(const struct module *module)
{
	const struct binary *binary = module->binary;
	const struct prec_binary *file = &module->identity.file;

	if ((binary->files.dwarf && binary->files.code) || module->public.kind == SYM_KIND_VDSO ||
	    (!file->build_id.size && !file->digest))
		return SYM_DETAIL_ALL;
	if (binary->files.dwarf)
		return SYM_DETAIL_DWARF;
	if (binary->files.symbols)
		return SYM_DETAIL_NAMES;
	return binary->files.code || binary->listed.size ? SYM_DETAIL_EXTENTS : SYM_DETAIL_NONE;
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

	if (module->binary->files.misfit)
		module_settle(
			module, SYM_STATUS_MISMATCH, NULL,
			pool_printf(pool,
				    "%s has this build id, but its code does not lie as in the "
				    "file that ran; " SUPPLY_IT ", or record with --embed",
				    module->binary->files.misfit));
	else if (rejected)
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

	find_layout(module);
	module->public.detail = detail_of(module);
	if (!source)
		settle_unfound(module);
	else if (!module->layout.segment_count)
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
	struct binary *known = registry_find(&store->binaries, module->binary_key);

	if (known && layout_of_mapping(&module->identity, known->files.code, &module->layout)) {
		module->binary = known;
		known->references++;
	} else {
		module->binary = binary_create(&store->pool);
		if (!module->binary)
			return;
		search_locally(store->scope, &module->identity, module->binary);
		/* Another path may yet lead to a build that this one did not. */
		if (module->binary->files.code && !known)
			registry_put(&store->pool, &store->binaries, module->binary_key,
				     module->binary);
	}
	settle_file(module);
}

static void fetch_file(struct module *module)
{
	if (module->public.kind == SYM_KIND_VDSO)
		return;
	if (module->store->debuginfod && !module->binary->indexed)
		search_servers(module->store->scope, &module->identity, module->binary);
	settle_file(module);
}

static const struct module_ops file_ops = { .load = load_file, .fetch = fetch_file };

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
		attached_bytes += attachment->size + scope->supplement_bytes;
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
	/* Without a build id, only its place tells a file from the others in an archive. */
	module->binary_key = file->build_id.size ? binary_key(scope, identity) : key;
	registry_put(&store->pool, &store->modules, key, module);
	return module;
}

/* Whether a module that was first seen at another path will do. */
static bool serves(struct module *module, const struct file_identity *identity)
{
	if (module->identity.file.path == identity->file.path)
		return true;
	module_load(module);
	return module->binary && module->binary->files.code;
}

/* What must be equal for two mappings of a build to have the same code at the same offsets. */
static uint64_t layout_key(const struct file_identity *identity)
{
	const struct prec_binary *file = &identity->file;
	uint64_t key =
		file->segment_count ? 0 : identity->map_offset ^ prec_mix(identity->map_size);

	for (size_t i = 0; i < file->segment_count; i++) {
		const struct prec_segment *segment = &file->segments[i];

		key = prec_mix(prec_mix(prec_mix(key ^ segment->offset) ^ segment->address) ^
			       segment->memory_size);
	}
	return key;
}

/* A part of a mapping says less about the layout than the whole did, and one of data nothing. */
static bool is_part_of(const struct file_identity *part, const struct file_identity *whole)
{
	if (!part->map_size)
		return true;
	if (part->file.segment_count || whole->file.segment_count)
		return false;
	return !whole->map_size ||
	       (part->map_offset >= whole->map_offset &&
		part->map_offset + part->map_size <= whole->map_offset + whole->map_size);
}

static struct module *find_file(struct sym_scope *scope, const struct file_identity *identity,
				enum sym_kind kind, const char *build)
{
	const char *path = identity->file.path;
	struct sym_store *store = scope->store;
	const char *key = pool_printf(&store->pool, "%s %" PRIx64 " %s", build,
				      layout_key(identity), basename(path));
	struct module *module = registry_find(&store->modules, key);

	if (module && !serves(module, identity)) {
		key = pool_printf(&store->pool, "%s at %s", key, path);
		module = registry_find(&store->modules, key);
	}
	return module ? module : add_file(scope, identity, kind, key);
}

/* Each layout of a build is a module of its own here. They share its files, and its rows. */
struct module *file_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			 enum sym_kind kind)
{
	struct sym_store *store = scope->store;
	struct file_identity identity;

	identity_of_mapping(scope, mapping, &identity);
	const char *build = identity.file.path ? binary_key(scope, &identity) : NULL;

	if (!build)
		return NULL;
	const char *key = pool_printf(&store->pool, "%s last at %s", build, identity.file.path);
	struct module *module = registry_find(&store->modules, key);

	if (!module || !is_part_of(&identity, &module->identity)) {
		module = find_file(scope, &identity, kind, build);
		if (!module || !registry_put(&store->pool, &store->modules, key, module))
			return NULL;
	}
	if (!module->identity.map_size) {
		module->identity.map_address = identity.map_address;
		module->identity.map_offset = identity.map_offset;
		module->identity.map_size = identity.map_size;
	}
	module->public.is_program |= mapping->is_first && kind == SYM_KIND_FILE;
	return module;
}

struct module *file_bind_stored(struct sym_scope *scope, const struct sym_mapping *mapping,
				const struct sym_layout *layout)
{
	struct prec_segment code = { layout->address, layout->address, layout->size, layout->size,
				     PF_X };
	struct file_identity identity;

	identity_of_mapping(scope, mapping, &identity);
	identity.file.digest = layout->digest;
	identity.file.segments = &code;
	identity.file.segment_count = layout->is_placed;
	const char *build = identity.file.path ? binary_key(scope, &identity) : NULL;

	/* Two files in an archive can have the same code. */
	if (build)
		build = pool_printf(&scope->store->pool, "%s from %" PRIx64, build,
				    identity.map_offset);
	return build ? find_file(scope, &identity, SYM_KIND_FILE, build) : NULL;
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
