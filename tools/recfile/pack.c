/*
 * recfile pack: a copy of the recording with the files that naming its addresses takes. They are
 * found as perf2sql finds them, and added unless the recording holds them already.
 */
#include "libformat/base/clock.h"
#include "libformat/base/io.h"
#include "libformat/base/text.h"
#include "libformat/binary/search.h"
#include "libformat/record/mapping.h"
#include "tools/recfile/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	PIECE_BYTES = 1 << 20,
	MAX_LISTED_MISSING = 10,
};

/* The builds that a recording refers to, each once. A zeroed list is empty. */
struct wanted {
	struct file_identity *items; /* With the path at which each was first mapped. */
	size_t count, capacity;
	struct prec_intern keys; /* Of those, and of the dwz files that were looked for. */
	struct prec_intern paths;
};

struct pack {
	struct file_finder finder;
	struct recording_index index;
	struct wanted wanted;
	bool has_kernel_symbols;
	struct prec_writer *writer;
	struct prec_buf room;
	uint64_t added_files, added_bytes, missing;
};

/* Returns 1 the first time that it is given a build, then 0; or -1. */
static int is_new(struct wanted *wanted, const struct prec_binary *file, struct prec_error *err)
{
	size_t size = MIN(file->build_id.size, PREC_SHORT_BUILD_ID_BYTES),
	       before = wanted->keys.count;
	struct prec_buf key = { 0 };

	prec_buf_put(&key, file->build_id.bytes, size);
	prec_buf_zeros(&key, PREC_SHORT_BUILD_ID_BYTES - size);
	if (!size)
		prec_buf_printf(&key, "%" PRIu64 " %s", file->inode, file->path);
	bool failed = key.failed || prec_intern_add(&wanted->keys, key.data, key.size) < 0;

	prec_buf_free(&key);
	return failed ? prec_fail_memory(err) : wanted->keys.count > before;
}

static int want(struct wanted *wanted, const struct file_identity *identity, struct prec_error *err)
{
	int result = is_new(wanted, &identity->file, err);

	if (result <= 0)
		return result;
	if (!prec_grow(wanted->items, wanted->capacity, wanted->count + 1))
		return prec_fail_memory(err);
	wanted->items[wanted->count++] = *identity;
	return 0;
}

/* Without " (deleted)". */
static int set_path(struct wanted *wanted, struct prec_binary *file, const char *name,
		    struct prec_error *err)
{
	int64_t number = prec_intern_add(&wanted->paths, name, prec_mapping_path_length(name));

	if (number < 0)
		return prec_fail_memory(err);
	file->path = (const char *)wanted->paths.items[number].data;
	return 0;
}

static void forget_recording(struct pack *pack)
{
	recording_index_deinit(&pack->index);
	free(pack->wanted.items);
	prec_intern_free(&pack->wanted.keys);
	prec_intern_free(&pack->wanted.paths);
	pack->wanted = (struct wanted){ 0 };
	pack->has_kernel_symbols = false;
}

static int begin(void *context, const struct prec_recording *recording, struct prec_error *err)
{
	struct pack *pack = context;

	forget_recording(pack);
	for (size_t i = 0; i < recording->attachment_count; i++) {
		uint32_t kind = recording->attachments[i].info.kind;

		pack->has_kernel_symbols |=
			kind == PREC_ATTACHMENT_KALLSYMS || kind == PREC_ATTACHMENT_KERNEL_SYMBOLS;
	}
	for (size_t i = 0; i < recording->defs.binary_count; i++) {
		struct file_identity identity = { .file = recording->defs.binaries[i] };

		if ((identity.file.build_id.size || identity.file.digest) &&
		    (set_path(&pack->wanted, &identity.file, identity.file.path, err) ||
		     want(&pack->wanted, &identity, err)))
			return -1;
	}
	return recording_index_init(&pack->index, recording, err);
}

/* "//toolong" and "//enomem" stand for paths that the kernel could not give. */
static bool can_be_binary(const char *path)
{
	bool is_device = prec_starts_with(path, "/dev/") && !prec_starts_with(path, "/dev/shm/");

	return prec_mapping_kind(path) == PREC_MAPPING_FILE && !is_device &&
	       !prec_starts_with(path, "//");
}

static int see_mapping(void *context, const struct prec_record *record, struct prec_error *err)
{
	struct pack *pack = context;
	const struct prec_sideband *map = &record->sideband;
	bool is_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	uint64_t time_ns = record->sample.fields & PERF_SAMPLE_TIME ? record->sample.time : 0;
	struct file_identity identity = {
		.file = { .major = map->major,
			  .minor = map->minor,
			  .inode = map->inode,
			  .generation = map->generation,
			  .flags = is_kernel ? PREC_BINARY_KERNEL : 0 },
		.map_offset = map->pgoff,
		.map_size = map->length,
	};

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA ||
	    (record->type == PERF_RECORD_MMAP2 && !is_kernel && !(map->prot & PROT_EXEC)))
		return 0;
	if (!build_id_set(&identity.file.build_id, map->build_id) &&
	    (is_kernel || !can_be_binary(map->name)))
		return 0;
	if (set_path(&pack->wanted, &identity.file, map->name, err) ||
	    identity_complete(&pack->index, time_ns, &identity, err))
		return -1;
	return want(&pack->wanted, &identity, err);
}

/* @file may be NULL. */
static int add_file(struct pack *pack, const struct elf_file *file, const char *name,
		    uint64_t inode, struct prec_error *err)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_ELF,
					     .name = name,
					     .inode = inode };
	struct prec_bytes piece;
	uint32_t number;

	if (!file || file->source == source_recording || file->size > PREC_MAX_ATTACHMENT_BYTES)
		return 0;
	info.build_id = file->build_id;
	if (prec_writer_attach(pack->writer, &info, &number, err))
		return -1;
	pack->added_files++;
	pack->added_bytes += file->size;
	for (uint64_t at = 0; at < file->size; at += PIECE_BYTES)
		if (elf_file_read(file, at, PIECE_BYTES, &pack->room, &piece, err) ||
		    prec_writer_append(pack->writer, number, piece.data, piece.size, err))
			return -1;
	return 0;
}

/* perf keeps the kernel's symbols in its cache, and not in the recording. */
static int add_cached_kallsyms(struct pack *pack, const struct prec_binary *kernel,
			       struct prec_error *err)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_KALLSYMS,
					     .name = kernel->path,
					     .build_id = kernel->build_id };
	struct prec_buf *text = &pack->room;
	char path[PATH_MAX];
	uint32_t number;

	if (pack->has_kernel_symbols || !find_cached_kallsyms(&kernel->build_id, path))
		return 0;
	if (protect_input(path, err))
		return -1;
	if (prec_read_file(path, PREC_MAX_ATTACHMENT_BYTES, text))
		return errno == EINVAL ? 0 : prec_fail_os(err, errno, "cannot read %s", path);
	pack->has_kernel_symbols = true;
	pack->added_files++;
	pack->added_bytes += text->size;
	if (prec_writer_attach(pack->writer, &info, &number, err))
		return -1;
	return prec_writer_append(pack->writer, number, text->data, text->size, err);
}

static int note_if_missing(struct pack *pack, const struct prec_binary *file,
			   const struct build_files *files, struct prec_error *err)
{
	struct prec_buf id = { 0 };

	if (files->code || files->symbols || files->dwarf ||
	    (file->flags & PREC_BINARY_KERNEL && pack->has_kernel_symbols) ||
	    pack->missing++ >= MAX_LISTED_MISSING)
		return 0;
	prec_text_hex(&id, file->build_id.bytes, file->build_id.size);
	const char *hex = prec_buf_cstr(&id);

	if (hex)
		say("%s: %s (build id %s)",
		    files->rejected ? "found only another build" : "not found", file->path,
		    *hex ? hex : "unknown");
	prec_buf_free(&id);
	return hex ? 0 : prec_fail_memory(err);
}

/* The DWARF that dwz moved out of @dwarf, which is of the build mapped as @path. */
static int add_alt_file(struct pack *pack, const char *path, const struct elf_file *dwarf,
			struct prec_error *err)
{
	struct prec_binary alt = { .path = dwarf->alt_link, .build_id = dwarf->alt_build_id };
	struct build_files files = { 0 };
	int result = alt.build_id.size ? is_new(&pack->wanted, &alt, err) : 0;

	if (result <= 0)
		return result;
	if (find_alt_file(&pack->finder, &pack->index, path, dwarf, &files, err))
		result = -1;
	else if (files.code)
		result = add_file(pack, files.code, files.code->source, 0, err);
	else
		result = note_if_missing(pack, &alt, &files, err);
	build_files_release(&files);
	return result;
}

/*
 * In a packed recording a file passes for the one that ran, wherever it goes. So one that only its
 * path speaks for must be from the machine that recorded, and untouched since.
 */
static bool is_untouched(const struct pack *pack, const char *path)
{
	const struct prec_recording *recording = pack->index.recording;
	uint64_t ended_ns;
	struct stat st;

	if (!prec_definitions_number(&recording->defs, FACT_ORIGIN_MODIFIED_NS, &ended_ns))
		ended_ns = recording->modified_ns;
	return pack->index.host != HOST_OTHER && stat(path, &st) == 0 &&
	       timespec_ns(st.st_ctim) <= ended_ns;
}

static int add_build(struct pack *pack, struct file_identity *identity, struct build_files *files,
		     struct prec_error *err)
{
	const struct prec_binary *file = &identity->file;

	identity->replaced |= !is_untouched(pack, file->path);
	if (find_build_files(&pack->finder, &pack->index, identity, files, err) ||
	    add_file(pack, files->code, file->path, file->inode, err))
		return -1;
	if (files->symbols != files->code &&
	    add_file(pack, files->symbols, file->path, file->inode, err))
		return -1;
	if (files->dwarf != files->code && files->dwarf != files->symbols &&
	    add_file(pack, files->dwarf, file->path, file->inode, err))
		return -1;
	if ((files->dwarf && add_alt_file(pack, file->path, files->dwarf, err)) ||
	    (file->flags & PREC_BINARY_KERNEL && add_cached_kallsyms(pack, file, err)))
		return -1;
	return note_if_missing(pack, file, files, err);
}

static int add_files(void *context, struct prec_writer *writer, struct prec_error *err)
{
	struct pack *pack = context;
	int result = 0;

	pack->writer = writer;
	progress_begin("binaries");
	for (size_t i = 0; i < pack->wanted.count && !result; i++) {
		struct build_files files = { 0 };

		result = add_build(pack, &pack->wanted.items[i], &files, err);
		build_files_release(&files);
		progress_update((double)i / pack->wanted.count);
	}
	return result;
}

int pack_input(struct recfile_job *job, struct prec_error *err)
{
	struct pack pack = { .finder = { .symfs = job->symfs,
					 .debug_dirs = job->debug_dirs.at,
					 .debug_dir_count = job->debug_dirs.count,
					 .open = elf_file_open } };
	const struct copy_hooks hooks = { &pack, begin, see_mapping, add_files };
	int result = file_finder_check(&pack.finder, err);

	job->hooks = &hooks;
	if (!result)
		result = each_recording(job, copy_recording, err);
	job->hooks = NULL;
	if (!result && pack.missing)
		say("files that are missing: %" PRIu64 "; supply them with --debug-dir or --symfs",
		    pack.missing);
	if (!result)
		say("files added: %" PRIu64 " (%s before compression)", pack.added_files,
		    size_text(pack.added_bytes).text);
	file_finder_deinit(&pack.finder);
	forget_recording(&pack);
	prec_buf_free(&pack.room);
	return result;
}
