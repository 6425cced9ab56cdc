/* Which module a mapping holds. */

#include "converter/symbols/file.h"
#include "converter/symbols/jit/jit.h"
#include "converter/symbols/kernel/kernel.h"
#include "converter/symbols/symbols.h"
#include "libformat/record/mapping.h"
#include "libformat/record/record.h"

#include <sys/mman.h>

struct sym_mapping sym_mapping_of(const struct prec_record *record)
{
	const struct prec_sideband *body = &record->sideband;
	bool is_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;

	return (struct sym_mapping){
		.path = body->name,
		.address = body->address,
		.size = body->length,
		.file_offset = body->pgoff,
		.build_id = body->build_id.data,
		.build_id_size = body->build_id.size,
		.major = body->major,
		.minor = body->minor,
		.inode = body->inode,
		.inode_generation = body->generation,
		.time_ns = record->time,
		.pid = body->pid,
		.kernel = is_kernel,
		/* The lack of PROT_EXEC is not enough: simpleperf has frames in read-only bytecode.
		 */
		.data = !is_kernel && (record->misc & PERF_RECORD_MISC_MMAP_DATA ||
				       (body->prot & (PROT_WRITE | PROT_EXEC)) == PROT_WRITE),
	};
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
		return file_bind_vdso(scope, *mapping);
	}
	if (kind == PREC_MAPPING_JITDUMP)
		return jit_bind_dump(scope, mapping);
	*bias = mapping->address - mapping->file_offset;
	return file_bind(scope, mapping, SYM_KIND_FILE);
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

static struct module *bind_stored(struct sym_scope *scope, const struct sym_module *stored,
				  uint64_t *bias)
{
	const struct sym_options *options = &scope->store->options;
	const struct sym_layout *layout = &stored->layout;
	struct prec_build_id id = { 0 };

	prec_build_id_parse(stored->build_id, &id);
	struct sym_mapping mapping = {
		.path = stored->path,
		.address = layout->address,
		.size = layout->size,
		.file_offset = layout->file_offset,
		.build_id = id.bytes,
		.build_id_size = id.size,
	};
	struct module *module = stored->kind == SYM_KIND_FILE
					? file_bind_stored(scope, &mapping, layout)
					: kernel_bind_stored(scope, &mapping, bias);

	if (module)
		module_fetch(module);
	bool had_lines = stored->detail == SYM_DETAIL_DWARF ||
			 (stored->detail && module && module->binary && module->binary->go.count);

	return had_lines && (options->no_lines || options->no_inline) ? NULL : module;
}

int sym_scope_bind_stored(struct sym_scope *scope, const struct sym_module *stored,
			  struct sym_binding *ret, struct prec_error *err)
{
	uint64_t bias = 0;
	struct module *module = store_lock(scope->store) ? bind_stored(scope, stored, &bias) : NULL;

	return finish(scope, module, bias, ret, err);
}

int sym_scope_bind_kernel_address(struct sym_scope *scope, uint64_t address,
				  struct sym_binding *ret, struct prec_error *err)
{
	struct module *module =
		store_lock(scope->store) ? kernel_bind_address(scope, address) : NULL;

	return finish(scope, module, 0, ret, err);
}
