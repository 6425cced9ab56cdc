/* Which module a mapping holds. */
#include <inttypes.h>

#include "converter/symbols/jit/jit.h"
#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/modules/search.h"
#include "libformat/record/mapping.h"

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
	struct module *module =
		module_create(store, kind, is_vdso ? VDSO_PATH : basename(file->path), file->path);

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

static struct module *bind_file(struct sym_scope *scope, const struct sym_mapping *mapping,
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
static struct module *bind_vdso(struct sym_scope *scope, struct sym_mapping mapping)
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
	return bind_file(scope, &mapping, SYM_KIND_VDSO);
}

static struct module *bind(struct sym_scope *scope, const struct sym_mapping *mapping,
			   uint64_t *bias)
{
	*bias = 0;
	if (mapping->kernel)
		return kernel_bind(scope, mapping, bias);
	enum prec_mapping_kind kind = prec_mapping_kind(mapping->path);
	bool is_jit_memfd = kind == PREC_MAPPING_MEMFD && !mapping->build_id_size &&
			    !recorded_binary_at(&scope->index, mapping->path, NULL);

	if (kind == PREC_MAPPING_ANONYMOUS || is_jit_memfd)
		return mapping->data ? NULL : jit_bind(scope, mapping);
	if (!strcmp(mapping->path, VDSO_PATH)) {
		*bias = mapping->address;
		return bind_vdso(scope, *mapping);
	}
	if (kind == PREC_MAPPING_JITDUMP)
		return jit_bind_dump(scope, mapping);
	*bias = mapping->address - mapping->file_offset;
	return bind_file(scope, mapping, SYM_KIND_FILE);
}

static int finish(struct sym_scope *scope, struct module *module, uint64_t bias,
		  struct sym_binding *ret, struct prec_error *err)
{
	if (store_unlock(scope->store, err))
		return -1;
	*ret = (struct sym_binding){ .module = module ? &module->public : NULL, .bias = bias };
	return 0;
}

int sym_scope_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
		   struct sym_binding *ret, struct prec_error *err)
{
	uint64_t bias = 0;
	struct module *module = store_lock(scope->store) ? bind(scope, mapping, &bias) : NULL;

	return finish(scope, module, bias, ret, err);
}

int sym_scope_bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t address,
			   uint64_t size, struct sym_binding *ret, struct prec_error *err)
{
	struct module *module =
		store_lock(scope->store) ? kernel_bind_ksymbol(scope, name, size) : NULL;

	return finish(scope, module, address, ret, err);
}

int sym_scope_bind_kernel_address(struct sym_scope *scope, uint64_t address,
				  struct sym_binding *ret, struct prec_error *err)
{
	struct module *module =
		store_lock(scope->store) ? kernel_bind_address(scope, address) : NULL;

	return finish(scope, module, 0, ret, err);
}
