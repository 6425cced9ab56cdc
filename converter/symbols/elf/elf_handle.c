/*
 * Compressed debug sections are unpacked here, before libdw sees them. libelf learnt zstd only in
 * 0.189, and unpacks one section after another with zlib, which is most of a short conversion.
 */
#include "converter/symbols/elf/elf_handle.h"

#include <gelf.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zstd.h>

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack. */

enum {
	/* Any more are left to libelf. */
	MAX_JOBS = 32,
	BYTES_WORTH_A_THREAD = 256 << 10,
};

struct handle {
	Elf *elf;
	bool is_prepared;
	void *unpacked[MAX_JOBS];
};

struct job {
	Elf_Scn *section;
	struct prec_bytes packed;
	void *bytes;
	size_t size;
	bool is_zstd, done;
};

struct jobs {
	struct job items[MAX_JOBS];
	size_t count, total_size;
	atomic_size_t next;
};

static void close_handle(void *context)
{
	struct handle *handle = context;

	elf_end(handle->elf);
	for (size_t i = 0; i < MAX_JOBS; i++)
		free(handle->unpacked[i]);
	free(handle);
}

Elf *elf_handle(struct pool *pool, struct elf_file *file)
{
	struct handle *handle = file->handle;

	if (handle)
		return handle->elf;
	handle = calloc(1, sizeof(*handle));
	if (!pool_check(pool, handle))
		return NULL;
	/* Either way the memory is private, so headers may be changed in it. */
	handle->elf = file->fd >= 0 ? elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL)
				    : elf_memory((char *)file->image, file->size);
	pool_check_errno(pool);
	file->handle = handle;
	file->close_handle = close_handle;
	return handle->elf;
}

static void add_job(struct pool *pool, struct handle *handle, Elf_Scn *section,
		    struct prec_bytes stored, struct jobs *jobs)
{
	size_t skip = gelf_fsize(handle->elf, ELF_T_CHDR, 1, EV_CURRENT);
	GElf_Chdr header;

	if (jobs->count == MAX_JOBS || stored.size < skip || !gelf_getchdr(section, &header) ||
	    (header.ch_type != COMPRESSION_ZSTD && header.ch_type != ELFCOMPRESS_ZLIB) ||
	    !header.ch_size || header.ch_size / ELF_MAX_EXPANSION > stored.size)
		return;
	void *bytes = malloc(header.ch_size);

	if (!pool_check(pool, bytes))
		return;
	handle->unpacked[jobs->count] = bytes;
	jobs->total_size += header.ch_size;
	jobs->items[jobs->count++] = (struct job){
		.section = section,
		.packed = { stored.data + skip, stored.size - skip },
		.bytes = bytes,
		.size = header.ch_size,
		.is_zstd = header.ch_type == COMPRESSION_ZSTD,
	};
}

static bool unpack(const struct job *job)
{
	if (job->is_zstd)
		return ZSTD_decompress(job->bytes, job->size, job->packed.data, job->packed.size) ==
		       job->size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool done = inflater &&
		    libdeflate_zlib_decompress(inflater, job->packed.data, job->packed.size,
					       job->bytes, job->size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return done;
}

/* Any thread may run this: it does not call libelf. */
static void *take_jobs(void *context)
{
	struct jobs *jobs = context;

	for (size_t i; (i = jobs->next++) < jobs->count;)
		jobs->items[i].done = unpack(&jobs->items[i]);
	return NULL;
}

/* .debug_info is about half of all, so a second thread is as many as can help. */
static void run_jobs(struct jobs *jobs)
{
	pthread_t helper;
	bool has_helper = jobs->total_size >= BYTES_WORTH_A_THREAD &&
			  !pthread_create(&helper, NULL, take_jobs, jobs);

	take_jobs(jobs);
	if (has_helper)
		pthread_join(helper, NULL);
}

/* libelf has two views of a section, and which of them libdw reads depends on its version. */
static void replace_contents(const struct job *job)
{
	Elf_Data *const views[] = { elf_getdata(job->section, NULL),
				    elf_rawdata(job->section, NULL) };
	GElf_Shdr header;

	if (!job->done || !views[0] || !views[1] || !gelf_getshdr(job->section, &header))
		return;
	for (size_t i = 0; i < PREC_COUNT_OF(views); i++) {
		views[i]->d_buf = job->bytes;
		views[i]->d_size = job->size;
		views[i]->d_type = ELF_T_BYTE;
	}
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	gelf_update_shdr(job->section, &header);
}

/* libdw unpacks every section that it knows as soon as it opens a file. */
static bool is_unused(const char *name)
{
	static const char *const prefixes[] = { ".debug_loc", ".debug_mac", ".debug_pub" };

	for (size_t i = 0; i < PREC_COUNT_OF(prefixes); i++)
		if (prec_starts_with(name, prefixes[i]))
			return true;
	return false;
}

Elf *elf_handle_for_dwarf(struct pool *pool, struct elf_file *file)
{
	Elf *elf = elf_handle(pool, file);
	struct handle *handle = file->handle;
	struct jobs jobs = { 0 };
	GElf_Shdr header;

	if (!elf || handle->is_prepared)
		return elf;
	handle->is_prepared = true;
	for (size_t i = 0; i < file->section_count; i++) {
		Elf_Scn *section = elf_getscn(elf, i);

		if (!(file->sections[i].flags & SHF_COMPRESSED) || !gelf_getshdr(section, &header))
			continue;
		if (is_unused(file->sections[i].name)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else {
			add_job(pool, handle, section, file->sections[i].contents, &jobs);
		}
	}
	pool_check_errno(pool);
	run_jobs(&jobs);
	for (size_t i = 0; i < jobs.count; i++)
		replace_contents(&jobs.items[i]);
	pool_check_errno(pool);
	return elf;
}
