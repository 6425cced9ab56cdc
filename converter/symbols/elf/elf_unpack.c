/*
 * Unpacks a file's compressed debug sections before libdw sees them. libelf learnt zstd only in
 * 0.189, and unpacks one section after another with zlib, which is most of a short conversion.
 */
#include <libdeflate.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <zstd.h>

#include "converter/symbols/elf/elf_file.h"

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack. */

enum {
	/* Any more are left to libelf. */
	MAX_JOBS = 32,
	BYTES_WORTH_A_THREAD = 256 << 10,
};

struct job {
	Elf_Scn *section;
	Elf_Data *data;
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

static void add_job(struct pool *pool, struct elf_file *file, Elf_Scn *section, struct jobs *jobs)
{
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr header;

	if (jobs->count == MAX_JOBS || !data || !gelf_getchdr(section, &header) ||
	    (header.ch_type != COMPRESSION_ZSTD && header.ch_type != ELFCOMPRESS_ZLIB) ||
	    !header.ch_size || header.ch_size / ELF_MAX_EXPANSION > data->d_size ||
	    !pool_grow(pool, file->sections, file->section_capacity, file->section_count + 1))
		return;
	void *bytes = malloc(header.ch_size);

	if (!pool_check(pool, bytes))
		return;
	file->sections[file->section_count++] = bytes;
	jobs->total_size += header.ch_size;
	jobs->items[jobs->count++] = (struct job){
		.section = section,
		.data = data,
		.packed = { (const uint8_t *)data->d_buf + skip, data->d_size - skip },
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

static void replace_contents(const struct job *job)
{
	GElf_Shdr header;

	if (!job->done || !gelf_getshdr(job->section, &header))
		return;
	job->data->d_buf = job->bytes;
	job->data->d_size = job->size;
	job->data->d_type = ELF_T_BYTE;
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

void elf_file_prepare_dwarf(struct pool *pool, struct elf_file *file)
{
	struct jobs jobs = { 0 };
	GElf_Shdr header;

	/* dwelf_elf_begin() maps read-only, but only kernel modules come through it. */
	if (file->prepared || strstr(basename(file->source), ".ko."))
		return;
	file->prepared = true;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		if (is_unused(elf_file_section_name(file, &header))) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else {
			add_job(pool, file, section, &jobs);
		}
	}
	pool_check_errno(pool);
	run_jobs(&jobs);
	for (size_t i = 0; i < jobs.count; i++)
		replace_contents(&jobs.items[i]);
	pool_check_errno(pool);
}
