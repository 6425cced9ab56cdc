/*
 * Compressed debug sections are unpacked here, before libdw sees them. libelf learnt zstd only in
 * 0.189, and unpacks one section after another with zlib, which is most of a short conversion.
 */
#include "converter/symbols/elf/elf_handle.h"

#include "libformat/base/large.h"
#include "libformat/base/thread.h"

#include <errno.h>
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

struct job {
	Elf_Scn *section;
	struct prec_bytes packed;
	void *bytes;
	size_t size;
	bool is_zstd, done;
};

struct handle {
	Elf *elf;
	bool is_begun, is_prepared, has_helper;
	pthread_t helper;
	struct job jobs[MAX_JOBS]; /* The largest first. */
	size_t job_count;
	atomic_size_t next_job;
};

static void join_helper(struct handle *handle)
{
	if (handle->has_helper)
		pthread_join(handle->helper, NULL);
	handle->has_helper = false;
}

static void close_handle(void *context)
{
	struct handle *handle = context;

	handle->next_job = MAX_JOBS;
	join_helper(handle);
	elf_end(handle->elf);
	for (size_t i = 0; i < handle->job_count; i++)
		prec_large_free(handle->jobs[i].bytes);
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
		    struct prec_bytes stored)
{
	size_t skip = gelf_fsize(handle->elf, ELF_T_CHDR, 1, EV_CURRENT);
	GElf_Chdr header;

	if (handle->job_count == MAX_JOBS || stored.size < skip ||
	    !gelf_getchdr(section, &header) ||
	    (header.ch_type != COMPRESSION_ZSTD && header.ch_type != ELFCOMPRESS_ZLIB) ||
	    !header.ch_size || header.ch_size / ELF_MAX_EXPANSION > stored.size)
		return;
	void *bytes = prec_large_calloc(header.ch_size, 1);

	if (!pool_check(pool, bytes))
		return;
	struct job *job = &handle->jobs[handle->job_count++];

	for (; job > handle->jobs && job[-1].size < header.ch_size; job--)
		job[0] = job[-1];
	*job = (struct job){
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
static void take_jobs(struct handle *handle)
{
	for (size_t i; (i = handle->next_job++) < handle->job_count;)
		handle->jobs[i].done = unpack(&handle->jobs[i]);
}

static void *help(void *handle)
{
	prec_thread_begin("unpack");
	take_jobs(handle);
	return NULL;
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

/* The file's handle if it has just been given its jobs; else NULL. */
static struct handle *list_jobs(struct pool *pool, struct elf_file *file)
{
	Elf *elf = elf_handle(pool, file);
	struct handle *handle = file->handle;
	GElf_Shdr header;

	if (!elf || handle->is_begun)
		return NULL;
	handle->is_begun = true;
	for (size_t i = 0; i < file->section_count; i++) {
		Elf_Scn *section = elf_getscn(elf, i);

		if (!(file->sections[i].flags & SHF_COMPRESSED) || !gelf_getshdr(section, &header))
			continue;
		if (is_unused(file->sections[i].name)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else {
			add_job(pool, handle, section, file->sections[i].contents);
		}
	}
	pool_check_errno(pool);
	return handle;
}

/* .debug_info is about half of all, so one thread beside the caller's is as many as can help. */
void elf_handle_begin_unpacking(struct pool *pool, struct elf_file *file)
{
	struct handle *handle = list_jobs(pool, file);

	if (!handle)
		return;
	handle->has_helper = handle->jobs[0].size >= BYTES_WORTH_A_THREAD &&
			     !pthread_create(&handle->helper, NULL, help, handle);
	errno = 0;
}

Elf *elf_handle_for_dwarf(struct pool *pool, struct elf_file *file)
{
	list_jobs(pool, file);
	struct handle *handle = file->handle;

	if (!handle || !handle->elf || handle->is_prepared)
		return handle ? handle->elf : NULL;
	handle->is_prepared = true;
	take_jobs(handle);
	join_helper(handle);
	for (size_t i = 0; i < handle->job_count; i++)
		replace_contents(&handle->jobs[i]);
	pool_check_errno(pool);
	return handle->elf;
}
