#include "converter/symbols/modules/search.h"

#include "converter/symbols/modules/debuginfod.h"
#include "libformat/base/io.h"
#include "libformat/record/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

void identity_of_mapping(struct sym_scope *scope, const struct sym_mapping *mapping,
			 struct file_identity *ret)
{
	struct pool *pool = &scope->store->pool;
	struct prec_error err;

	*ret = (struct file_identity){
		.file.path =
			pool_share(pool, mapping->path, prec_mapping_path_length(mapping->path)),
		.file.major = mapping->major,
		.file.minor = mapping->minor,
		.file.inode = mapping->inode,
		.file.generation = mapping->inode_generation,
		.map_address = mapping->address,
		.map_offset = mapping->file_offset,
		.map_size = mapping->data ? 0 : mapping->size,
	};
	build_id_set(&ret->file.build_id,
		     (struct prec_bytes){ mapping->build_id, mapping->build_id_size });
	if (ret->file.path && identity_complete(&scope->index, mapping->time_ns, ret, &err))
		pool_fail(pool, &err);
}

/* simpleperf stores the symbols that were hit, in place of the file. */
static void read_listed_symbols(struct sym_scope *scope, const struct prec_binary *file,
				struct prec_buf *listed)
{
	const struct prec_attachment *found = NULL;

	while ((found = attachment_for_file(&scope->index, PREC_ATTACHMENT_SYMBOLS, file, found))) {
		size_t before = listed->size;

		if (!scope_read(scope, found, listed))
			listed->size = before;
	}
}

void search_locally(struct sym_scope *scope, const struct file_identity *identity,
		    struct binary *binary)
{
	struct sym_store *store = scope->store;
	struct prec_error err;

	pool_check_errno(&store->pool);
	if (find_build_files(&store->finder, &scope->index, identity, &binary->files, &err))
		pool_fail(&store->pool, &err);
	if (binary->files.code)
		binary_take_code(&store->pool, binary);
	if (!binary->files.symbols)
		read_listed_symbols(scope, &identity->file, &binary->listed);
}

static void try_server(struct sym_store *store, const struct file_identity *identity,
		       struct build_files *files, enum debuginfod_file which)
{
	const struct prec_build_id *id = build_files_id(files, identity);

	if (store->debuginfod && id->size)
		build_files_offer(files, identity,
				  elf_try_load(&store->pool, debuginfod_fetch(store, id, which)));
}

void search_servers(struct sym_scope *scope, const struct file_identity *identity,
		    struct binary *binary)
{
	const struct sym_options *options = &scope->store->options;
	struct build_files *files = &binary->files;
	bool had_code = files->code;

	if (!had_code)
		try_server(scope->store, identity, files, DEBUGINFOD_EXECUTABLE);
	if (!files->dwarf && !(files->symbols && options->no_lines && options->no_inline))
		try_server(scope->store, identity, files, DEBUGINFOD_DEBUG_INFO);
	if (!had_code && files->code)
		binary_take_code(&scope->store->pool, binary);
}

struct elf_file *search_shared_dwarf(struct sym_scope *scope, const struct file_identity *identity,
				     const struct elf_file *referrer)
{
	struct file_identity alt = { .file.build_id = referrer->alt_build_id };
	struct sym_store *store = scope->store;
	struct build_files files = { 0 };
	struct prec_error err;

	pool_check_errno(&store->pool);
	if (find_alt_file(&store->finder, &scope->index, identity->file.path, referrer, &files,
			  &err))
		pool_fail(&store->pool, &err);
	else if (!files.code)
		try_server(store, &alt, &files, DEBUGINFOD_DEBUG_INFO);
	struct elf_file *shared = files.code ? elf_file_hold(files.code) : NULL;

	build_files_release(&files);
	return shared;
}

static const struct prec_attachment *elf_attached_as(struct sym_scope *scope, const char *name,
						     uint64_t inode)
{
	return attachment_for_file(&scope->index, PREC_ATTACHMENT_ELF,
				   &(struct prec_binary){ .path = name, .inode = inode }, NULL);
}

int search_split_dwarf(struct sym_scope *scope, const struct file_identity *identity,
		       const char *name, uint64_t id)
{
	const struct prec_attachment *found = scope ? elf_attached_as(scope, name, id) : NULL;
	struct prec_buf contents = { 0 };

	if (scope && !found)
		found = elf_attached_as(scope, DWARF_PACKAGE_NAME, search_package_key(identity));
	if (!found || found == scope->split_file)
		return found ? scope->split_fd : -1;
	if (scope->split_file)
		close(scope->split_fd);
	scope->split_fd = memfd_create("dwo", MFD_CLOEXEC);
	scope->split_file = scope->split_fd < 0 ? NULL : found;
	if (scope->split_file && scope_read(scope, found, &contents))
		(void)prec_write_all(scope->split_fd, contents.data, contents.size);
	pool_check_errno(&scope->store->pool);
	prec_buf_free(&contents);
	return scope->split_fd;
}
