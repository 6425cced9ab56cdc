#include "recorder/capture/binaries.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "libformat/base/io.h"
#include "libformat/binary/elf_file.h"
#include "libformat/record/mapping.h"
#include "recorder/capture/access.h"
#include "recorder/capture/problem.h"
#include "recorder/system/clock.h"

#define PIECE_BYTES (1 << 20)

void binaries_deinit(struct mapped_binaries *b)
{
	for (size_t i = 0; i < b->file_count; i++)
		if (b->files[i].fd >= 0)
			close(b->files[i].fd);
	free(b->files);
	prec_map_free(&b->done);
	prec_map_free(&b->contents);
	prec_map_free(&b->missing);
	prec_intern_free(&b->paths);
}

static uint64_t key_of(const struct prec_sideband *mapping)
{
	uint64_t numbers[] = { mapping->major, mapping->minor, mapping->inode,
			       mapping->generation };
	uint64_t key = XXH3_64bits(mapping->name, strlen(mapping->name));

	if (mapping->build_id.size)
		return XXH3_64bits_withSeed(mapping->build_id.data, mapping->build_id.size, key);
	return XXH3_64bits_withSeed(numbers, sizeof(numbers), key);
}

/* One build can lie otherwise at the same path, and an archive holds several. */
uint64_t binaries_key(const struct prec_sideband *mapping)
{
	return key_of(mapping) ^ prec_mix(mapping->pgoff ^ prec_mix(mapping->length));
}

static int mark_done(struct mapped_binaries *b, uint64_t key, struct prec_error *err)
{
	return prec_map_insert(&b->done, key) ? 0 : prec_fail_memory(err);
}

static int mark_missing(struct mapped_binaries *b, const struct prec_sideband *mapping,
			struct prec_error *err)
{
	if (!b->embed)
		return 0;
	const char *path = prec_intern_text(&b->paths, mapping->name);
	bool is_new = !prec_map_find(&b->missing, key_of(mapping));
	uint64_t *slot = path ? prec_map_insert(&b->missing, key_of(mapping)) : NULL;

	if (!slot)
		return prec_fail_memory(err);
	if (is_new)
		*slot = (uintptr_t)path;
	return 0;
}

/* Opened a second time, since the first was with rec's own rights. Returns 1 if it may not be. */
static int plan_embedding(struct mapped_binaries *b, int fd, const struct prec_sideband *mapping,
			  const struct prec_binary *binary, uint64_t start, struct prec_error *err)
{
	const struct prec_build_id *id = &binary->build_id;
	uint64_t key = id->size ? XXH3_64bits_withSeed(id->bytes, id->size, binary->file_size)
				: key_of(mapping) ^ binary->digest ^ start;
	struct task_credentials as;

	if (prec_map_find(&b->contents, key))
		return 0;
	struct embedded_file file = {
		.info = { .kind = PREC_ATTACHMENT_ELF,
			  .name = prec_intern_text(&b->paths, mapping->name),
			  .build_id = *id,
			  .inode = mapping->inode,
			  .start = start },
		.size = binary->file_size,
	};

	if (!file.info.name || !prec_grow(b->files, b->file_capacity, b->file_count + 1))
		return prec_fail_memory(err);
	file.fd = access_read_credentials(mapping->pid, &as) ? -1 : access_read(fd, &as);
	if (file.fd < 0)
		return errno == ENOMEM ? prec_fail_memory(err) : 1;
	b->files[b->file_count++] = file;
	return prec_map_insert(&b->contents, key) ? 0 : prec_fail_memory(err);
}

/* Whether the file was written to between being mapped and now. Such times can also be set. */
static bool changed_since(const struct stat *st, uint64_t time)
{
	uint64_t age = record_clock_ns() - time, wall = clock_ns(CLOCK_REALTIME);
	uint64_t modified = timespec_ns(st->st_mtim);

	return time && modified <= wall && modified + age > wall + MILLISECOND;
}

static int identify(struct mapped_binaries *b, int fd, const struct prec_sideband *mapping,
		    uint64_t key, struct prec_error *err)
{
	struct prec_binary binary = { .path = mapping->name,
				      .major = mapping->major,
				      .minor = mapping->minor,
				      .inode = mapping->inode,
				      .generation = mapping->generation };
	uint64_t start = elf_start_within(fd, mapping->pgoff);

	/* Code can be mapped from any file, and only ELF files have names to offer. */
	if (elf_identify(fd, start, &binary, err))
		return err->code == PREC_ERROR_MEMORY ? -1 : mark_done(b, key, err);
	int result = prec_writer_add_binary(b->writer, &binary, err);

	if (!result && b->embed)
		result = binary.file_size > PREC_MAX_ATTACHMENT_BYTES
				 ? 1
				 : plan_embedding(b, fd, mapping, &binary, start, err);
	free(binary.segments);
	if (result)
		return result < 0 ? -1 : mark_missing(b, mapping, err);
	prec_map_remove(&b->missing, key_of(mapping));
	return mark_done(b, key, err);
}

/* Without a build id in its record, the same inode can hold another program each time. */
static int examine(struct mapped_binaries *b, int fd, const struct prec_sideband *mapping,
		   uint64_t time, struct prec_error *err)
{
	uint64_t key = binaries_key(mapping);
	struct stat st;

	if (mapping->build_id.size || !time)
		return identify(b, fd, mapping, key, err);
	if (fstat(fd, &st) || changed_since(&st, time))
		return mark_missing(b, mapping, err);
	key ^= prec_mix(timespec_ns(st.st_mtim) ^ prec_mix(st.st_size));
	return prec_map_find(&b->done, key) ? 0 : identify(b, fd, mapping, key, err);
}

int binaries_see(struct mapped_binaries *b, const struct prec_sideband *mapping, uint64_t time,
		 struct prec_error *err)
{
	enum prec_mapping_kind kind = prec_mapping_kind(mapping->name);
	bool is_memfd = kind == PREC_MAPPING_MEMFD;

	if (kind != PREC_MAPPING_FILE && !is_memfd)
		return 0;
	uint64_t key = binaries_key(mapping);

	if ((mapping->build_id.size || !time) && prec_map_find(&b->done, key)) {
		if (mapping->build_id.size && !is_memfd)
			b->known[key % PREC_COUNT_OF(b->known)] = key;
		return 0;
	}
	int fd = access_mapped_file(mapping, NULL);

	if (fd < 0 && errno == ENOMEM)
		return prec_fail_memory(err);
	if (fd < 0)
		return is_memfd && !mapping->build_id.size ? 0 : mark_missing(b, mapping, err);

	/* A runtime can make any number of these for its code, and none is worth remembering. */
	char magic[SELFMAG] = "";
	bool is_elf = pread(fd, magic, SELFMAG, 0) > 0 && memcmp(magic, ELFMAG, SELFMAG) == 0;
	int result = is_elf || (!is_memfd && elf_start_within(fd, mapping->pgoff))
			     ? examine(b, fd, mapping, time, err)
			     : 0;

	close(fd);
	return result;
}

bool binaries_are_known(const struct mapped_binaries *b, const struct prec_sideband *mapping)
{
	uint64_t key = binaries_key(mapping);

	return b->known[key % PREC_COUNT_OF(b->known)] == key;
}

void binaries_begin_file(struct mapped_binaries *b)
{
	b->current = b->offset = 0;
}

bool binaries_have_pieces(const struct mapped_binaries *b)
{
	return b->current < b->file_count;
}

static int embed_into(struct mapped_binaries *b, uint8_t *piece, struct prec_error *err)
{
	struct embedded_file *file = &b->files[b->current];
	ssize_t size = prec_read_at(file->fd, piece, MIN(file->size - b->offset, PIECE_BYTES),
				    file->info.start + b->offset);

	if (size > 0 &&
	    ((!b->offset && prec_writer_attach(b->writer, &file->info, &b->attachment, err)) ||
	     prec_writer_append(b->writer, b->attachment, piece, size, err)))
		return -1;
	b->offset += PIECE_BYTES;
	if (size == PIECE_BYTES && b->offset < file->size)
		return 0;
	if (size < 0)
		say("cannot embed all of %s: %s", file->info.name, strerror(errno));
	if (!b->repeats) {
		close(file->fd);
		file->fd = -1;
	}
	b->current++;
	b->offset = 0;
	return 0;
}

int binaries_embed_piece(struct mapped_binaries *b, struct prec_error *err)
{
	uint8_t *piece = malloc(PIECE_BYTES);
	int result = piece ? embed_into(b, piece, err) : prec_fail_memory(err);

	free(piece);
	return result;
}

int binaries_report_missing(struct mapped_binaries *b, struct prec_error *err)
{
	struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&b->missing, &i));) {
		const char *path = prec_map_pointer(&slot->value);

		if (path &&
		    say_problem(
			    b->writer, err, PREC_KIND(not_embedded), path,
			    "%s is not embedded: it had gone or changed, or its process may not read it; add it with `recfile pack`",
			    path))
			return -1;
		slot->value = 0;
	}
	return 0;
}
