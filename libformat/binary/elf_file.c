#include "libformat/binary/elf_file.h"

#include "libformat/base/clock.h"
#include "libformat/base/io.h"
#include "libformat/binary/crc32.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum {
	MAX_NOTE_BYTES = 64 << 10,
	/* Every one of many sections can claim the same bytes as its notes. */
	MAX_NOTE_BYTES_IN_ALL = 4 << 20,
	MAX_SECTIONS = 1 << 18,
	MAX_SECTION_NAME_BYTES = 16 << 20,
	MAX_LINK_BYTES = PATH_MAX + PREC_MAX_BUILD_ID_BYTES,
	PIECE_BYTES = 64 << 10,
	LEAST_PAGE_BYTES = 4096,
	/* How far before its code a file in an archive is looked for. */
	MAX_BYTES_BEFORE_CODE = 64 << 20,
};

/* Where the ELF header says that the program or section headers are. */
struct header_table {
	uint64_t offset, count;
};

/* The reading of a file's headers. It remembers a failure of the system. */
struct reading {
	struct elf_file *file;
	struct header_table segments, sections;
	uint32_t names_index;
	uint64_t note_bytes;
	struct prec_buf table, scratch;
	int os_errno;
};

/* A cursor over as much of the range as exists. It may use @room, and has failed if errno is set.
 */
static struct prec_cursor read_range(const struct elf_file *file, uint64_t offset, uint64_t size,
				     struct prec_buf *room)
{
	size = offset < file->size ? MIN(size, file->size - offset) : 0;
	if (file->image || !size)
		return prec_cursor_over(size ? file->image + offset : NULL, size, file->big_endian);
	if (!prec_buf_reserve(room, size)) {
		errno = ENOMEM;
		return (struct prec_cursor){ .failed = true };
	}
	ssize_t got = prec_read_at(file->fd, room->data, size, file->start + offset);

	return got < 0 ? (struct prec_cursor){ .failed = true }
		       : prec_cursor_over(room->data, got, file->big_endian);
}

static struct prec_cursor fetch(struct reading *r, uint64_t offset, uint64_t size,
				struct prec_buf *room)
{
	struct prec_cursor c = read_range(r->file, offset, size, room);

	if (c.failed)
		r->os_errno = errno;
	return c;
}

static bool allocated(struct reading *r, const void *memory)
{
	if (!memory)
		r->os_errno = ENOMEM;
	return memory;
}

static int fail_to_read(const struct elf_file *file, int os_errno, struct prec_error *err)
{
	if (os_errno == ENOMEM)
		return prec_fail_memory(err);
	return prec_fail_os(err, os_errno, "cannot read %s", file->source);
}

bool build_id_set(struct prec_build_id *id, struct prec_bytes bytes)
{
	if (!bytes.size || bytes.size > sizeof(id->bytes))
		return false;
	*id = (struct prec_build_id){ .size = bytes.size };
	memcpy(id->bytes, bytes.data, bytes.size);
	return true;
}

bool elf_next_note(struct prec_cursor *c, size_t align, const char *owner, uint32_t type,
		   struct prec_bytes *ret)
{
	while (prec_cursor_left(c)) {
		uint32_t name_size = prec_cursor_u32(c), size = prec_cursor_u32(c);
		uint32_t own_type = prec_cursor_u32(c);
		const uint8_t *name = prec_cursor_take(c, name_size);

		prec_cursor_take(c, -c->pos % align);
		*ret = prec_cursor_bytes(c, size);
		prec_cursor_take(c, -c->pos % align);
		if (name && own_type == type && name_size == strlen(owner) + 1 &&
		    memcmp(name, owner, name_size) == 0)
			return true;
	}
	return false;
}

static bool find_build_id(struct prec_cursor c, size_t align, struct prec_build_id *ret)
{
	for (struct prec_bytes id; elf_next_note(&c, align, ELF_NOTE_GNU, NT_GNU_BUILD_ID, &id);)
		if (build_id_set(ret, id))
			return true;
	return false;
}

static void read_notes(struct reading *r, uint64_t offset, uint64_t size, uint64_t align)
{
	size = MIN(size, MAX_NOTE_BYTES);
	r->note_bytes += size;
	if (!r->file->build_id.size && r->note_bytes <= MAX_NOTE_BYTES_IN_ALL)
		find_build_id(fetch(r, offset, size, &r->scratch), align == 8 ? 8 : 4,
			      &r->file->build_id);
}

static bool read_header(struct reading *r)
{
	struct prec_cursor c = fetch(r, 0, sizeof(Elf64_Ehdr), &r->scratch);
	const uint8_t *ident = prec_cursor_take(&c, EI_NIDENT);
	struct elf_file *file = r->file;

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return false;
	c.big_endian = file->big_endian = ident[EI_DATA] == ELFDATA2MSB;
	file->word_size = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	file->type = prec_cursor_u16(&c);
	file->machine = prec_cursor_u16(&c);
	prec_cursor_take(&c, 4); /* The version. */
	file->entry = prec_cursor_uint(&c, file->word_size);
	r->segments.offset = prec_cursor_uint(&c, file->word_size);
	r->sections.offset = prec_cursor_uint(&c, file->word_size);
	prec_cursor_take(&c, 8); /* The flags, and sizes that follow from the class. */
	r->segments.count = prec_cursor_u16(&c);
	prec_cursor_take(&c, 2);
	r->sections.count = prec_cursor_u16(&c);
	r->names_index = prec_cursor_u16(&c);
	return !c.failed;
}

/* It has failed unless all of the table is there. */
static struct prec_cursor fetch_table(struct reading *r, struct header_table table,
				      size_t entry_size)
{
	struct prec_cursor c = fetch(r, table.offset, table.count * entry_size, &r->table);

	c.failed |= c.size < table.count * entry_size;
	return c;
}

static bool read_segments(struct reading *r)
{
	struct elf_file *file = r->file;
	size_t word = file->word_size;

	if (r->segments.count > PREC_MAX_SEGMENTS)
		return false;
	struct prec_cursor c =
		fetch_table(r, r->segments, word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));

	file->segments = calloc(r->segments.count + 1, sizeof(*file->segments));
	while (allocated(r, file->segments) && prec_cursor_left(&c)) {
		uint32_t type = prec_cursor_u32(&c);
		struct prec_segment segment = { .flags = word == 8 ? prec_cursor_u32(&c) : 0 };

		segment.offset = prec_cursor_uint(&c, word);
		segment.address = prec_cursor_uint(&c, word);
		prec_cursor_take(&c, word); /* The physical address. */
		segment.file_size = prec_cursor_uint(&c, word);
		segment.memory_size = prec_cursor_uint(&c, word);
		if (word == 4)
			segment.flags = prec_cursor_u32(&c);
		uint64_t align = prec_cursor_uint(&c, word);

		if (type == PT_LOAD)
			file->segments[file->segment_count++] = segment;
		else if (type == PT_NOTE)
			read_notes(r, segment.offset, segment.file_size, align);
		else if (type == PT_DYNAMIC)
			file->dynamic = segment;
		else if (type == PT_GNU_EH_FRAME)
			file->eh_frame_index = segment;
	}
	return !c.failed;
}

static struct elf_section take_section(const struct elf_file *file, struct prec_cursor *c)
{
	const struct prec_buf *names = &file->section_names;
	uint32_t name = prec_cursor_u32(c);
	struct elf_section section = { .type = prec_cursor_u32(c) };

	section.name = name < names->size ? (const char *)names->data + name : "";
	section.flags = prec_cursor_uint(c, file->word_size);
	section.address = prec_cursor_uint(c, file->word_size);
	section.offset = prec_cursor_uint(c, file->word_size);
	section.size = prec_cursor_uint(c, file->word_size);
	section.link = prec_cursor_u32(c);
	prec_cursor_take(c, 4); /* Further information. */
	section.alignment = prec_cursor_uint(c, file->word_size);
	prec_cursor_take(c, file->word_size); /* The size of an entry. */
	return section;
}

static void read_section_names(struct reading *r, struct prec_cursor table, size_t entry_size)
{
	prec_cursor_take(&table, (uint64_t)r->names_index * entry_size);
	struct elf_section names = take_section(r->file, &table);
	struct prec_cursor c =
		fetch(r, names.offset, MIN(names.size, MAX_SECTION_NAME_BYTES), &r->scratch);

	prec_buf_put(&r->file->section_names, c.data, c.size);
	if (!allocated(r, prec_buf_cstr(&r->file->section_names)))
		prec_buf_free(&r->file->section_names);
}

static void read_sections(struct reading *r)
{
	struct elf_file *file = r->file;
	size_t entry_size = file->word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);

	/* The first entry holds what is too large for the ELF header. */
	if (r->sections.offset && (!r->sections.count || r->names_index == SHN_XINDEX)) {
		struct prec_cursor c = fetch(r, r->sections.offset, entry_size, &r->scratch);
		struct elf_section first = take_section(file, &c);

		if (!r->sections.count)
			r->sections.count = MIN(first.size, MAX_SECTIONS);
		if (r->names_index == SHN_XINDEX)
			r->names_index = first.link;
	}
	struct prec_cursor c = fetch_table(r, r->sections, entry_size);

	if (!r->sections.offset || !prec_cursor_left(&c))
		return;
	read_section_names(r, c, entry_size);
	file->sections = calloc(r->sections.count, sizeof(*file->sections));
	while (allocated(r, file->sections) && prec_cursor_left(&c))
		file->sections[file->section_count++] = take_section(file, &c);

	/* Kernel modules have no program headers, and some debug files' point nowhere. */
	elf_for_each_section(file, section)
		if (section->type == SHT_NOTE)
			read_notes(r, section->offset, section->size, section->alignment);
}

/* A link is a name, and then what to check that file by, which is returned. */
static struct prec_bytes read_link(struct reading *r, const char *section_name, char **name)
{
	const struct elf_section *link = elf_file_section(r->file, section_name);

	if (!link)
		return (struct prec_bytes){ 0 };
	struct prec_cursor c = fetch(r, link->offset, MIN(link->size, MAX_LINK_BYTES), &r->scratch);

	*name = strdup(prec_cursor_cstr(&c));
	allocated(r, *name);
	return prec_cursor_bytes(&c, prec_cursor_left(&c));
}

static void survey_sections(struct reading *r)
{
	struct elf_file *file = r->file;
	struct prec_bytes rest = read_link(r, ".gnu_debuglink", &file->debug_link);

	if (rest.size >= 4)
		file->debug_link_checksum =
			prec_load32(rest.data + rest.size - 4, file->big_endian);
	build_id_set(&file->alt_build_id, read_link(r, ".gnu_debugaltlink", &file->alt_link));
	file->has_code = true;
	elf_for_each_section(file, section) {
		if (section->size && section->type == SHT_NOBITS && section->flags & SHF_EXECINSTR)
			file->has_code = false;
		file->has_symbols |= section->size && section->type == SHT_SYMTAB;
	}
	file->has_dwarf =
		elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

/* In an archive, only its headers tell where a file ends. */
static uint64_t size_by_headers(const struct reading *r)
{
	const struct elf_file *file = r->file;
	uint64_t end = r->sections.offset +
		       r->sections.count *
			       (file->word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));

	for (size_t i = 0; i < file->segment_count; i++)
		end = MAX(end, file->segments[i].offset + file->segments[i].file_size);
	elf_for_each_section(file, section)
		if (section->type != SHT_NOBITS)
			end = MAX(end, section->offset + section->size);
	return MIN(end, file->size);
}

/* Unless @wholly, the section headers, far into the file, are read only for want of a build id. */
static int read_headers(struct elf_file *file, bool wholly, struct prec_error *err)
{
	struct reading r = { .file = file };
	struct stat st;

	if (file->fd >= 0) {
		if (fstat(file->fd, &st))
			return fail_to_read(file, errno, err);
		file->size = st.st_size - MIN((uint64_t)st.st_size, file->start);
		file->mtime_ns = timespec_ns(st.st_mtim);
	}
	bool is_elf = read_header(&r) && read_segments(&r);

	if (is_elf && (wholly || file->start || !file->build_id.size)) {
		read_sections(&r);
		survey_sections(&r);
	}
	if (file->start)
		file->size = size_by_headers(&r);
	prec_buf_free(&r.table);
	prec_buf_free(&r.scratch);
	if (r.os_errno)
		return fail_to_read(file, r.os_errno, err);
	return is_elf ? 0
		      : prec_fail(err, PREC_ERROR_MALFORMED, "%s is not an ELF file", file->source);
}

static void free_headers(struct elf_file *file)
{
	free(file->segments);
	free(file->sections);
	free(file->debug_link);
	free(file->alt_link);
	prec_buf_free(&file->section_names);
}

static void place_sections(struct elf_file *file)
{
	for (size_t i = 0; file->image && i < file->section_count; i++) {
		struct elf_section *section = &file->sections[i];
		struct prec_cursor c = prec_cursor_over(file->image, file->size, false);

		prec_cursor_take(&c, section->offset);
		if (section->type != SHT_NOBITS)
			section->contents = prec_cursor_bytes(&c, section->size);
	}
}

static void close_file(struct elf_file *file)
{
	if (file->handle)
		file->close_handle(file->handle);
	free_headers(file);
	if (file->fd >= 0)
		close(file->fd);
	if (file->is_mapped)
		munmap(file->image, file->size);
	else
		free(file->image);
}

/* Takes the descriptor or the image in @file. */
static int create(struct elf_file file, struct elf_file **ret, struct prec_error *err)
{
	struct elf_file *created = malloc(sizeof(*created));

	if (created ? read_headers(&file, true, err) : prec_fail_memory(err)) {
		close_file(&file);
		free(created);
		return -1;
	}
	place_sections(&file);
	*created = file;
	*ret = elf_file_hold(created);
	return 0;
}

/* Whether ELF begins at @start of @fd, and may have code at @offset. */
static bool reaches(int fd, uint64_t start, uint64_t offset)
{
	struct elf_file file = { .fd = fd, .start = start, .size = UINT64_MAX };
	struct reading r = { .file = &file, .note_bytes = MAX_NOTE_BYTES_IN_ALL };
	bool is_elf = read_header(&r) && read_segments(&r), found = false;

	for (size_t i = 0; is_elf && i < file.segment_count; i++) {
		const struct prec_segment *segment = &file.segments[i];

		/* The second is so in a debug file, whose offsets mean nothing. */
		found |= offset - start < segment->offset + segment->file_size ||
			 (segment->flags & PF_X && segment->file_size < segment->memory_size);
	}
	free(file.segments);
	prec_buf_free(&r.table);
	prec_buf_free(&r.scratch);
	return found;
}

uint64_t elf_start_within(int fd, uint64_t offset)
{
	if (offset < LEAST_PAGE_BYTES || reaches(fd, 0, offset))
		return 0;
	for (uint64_t start = offset - offset % LEAST_PAGE_BYTES;
	     start && offset - start < MAX_BYTES_BEFORE_CODE; start -= LEAST_PAGE_BYTES) {
		char magic[SELFMAG];

		if (prec_read_at(fd, magic, SELFMAG, start) != SELFMAG)
			break;
		if (!memcmp(magic, ELFMAG, SELFMAG) && reaches(fd, start, offset))
			return start;
	}
	return 0;
}

int elf_file_open(const char *path, struct elf_file **ret, struct prec_error *err)
{
	return elf_file_open_within(path, 0, ret, err);
}

int elf_file_open_within(const char *path, uint64_t offset, struct elf_file **ret,
			 struct prec_error *err)
{
	struct elf_file file = { .source = path, .fd = prec_open_regular(AT_FDCWD, path) };

	if (file.fd >= 0) {
		file.start = elf_start_within(file.fd, offset);
		return create(file, ret, err);
	}
	prec_error_set(err, PREC_ERROR_SYSTEM, errno, "cannot open %s", path);
	if (err->os_errno == EMFILE)
		prec_error_remedy(err, "raise the limit on open files (ulimit -n)");
	return -1;
}

int elf_file_from_descriptor(int fd, const char *source, struct elf_file **ret,
			     struct prec_error *err)
{
	return create((struct elf_file){ .source = source, .fd = fd }, ret, err);
}

int elf_file_from_image(struct prec_buf *image, const char *source, struct elf_file **ret,
			struct prec_error *err)
{
	struct elf_file file = { .source = source, .fd = -1, .size = image->size };

	if (image->failed) {
		prec_buf_free(image);
		return prec_fail_memory(err);
	}
	file.image = image->data;
	*image = (struct prec_buf){ 0 };
	return create(file, ret, err);
}

bool errno_is_shortage(int os_errno)
{
	return os_errno == ENOMEM || os_errno == EMFILE || os_errno == ENFILE;
}

bool error_is_shortage(const struct prec_error *err)
{
	return err->code == PREC_ERROR_MEMORY || errno_is_shortage(err->os_errno);
}

int elf_file_map(struct elf_file *file, struct prec_error *err)
{
	void *image = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file->fd,
			   (off_t)file->start);
	struct prec_buf copy = { 0 };
	struct prec_bytes read = { 0 };

	file->is_mapped = image != MAP_FAILED;
	/* Not every file system can map. */
	if (!file->is_mapped && elf_file_read(file, 0, file->size, &copy, &read, err)) {
		prec_buf_free(&copy);
		return -1;
	}
	file->image = file->is_mapped ? image : copy.data;
	file->size = file->is_mapped ? file->size : read.size;
	place_sections(file);
	return 0;
}

struct elf_file *elf_file_hold(struct elf_file *file)
{
	file->references++;
	return file;
}

void elf_file_release(struct elf_file *file)
{
	if (file && !--file->references) {
		close_file(file);
		free(file);
	}
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t index)
{
	return index < file->section_count ? &file->sections[index] : NULL;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	elf_for_each_section(file, section)
		if (section->type != SHT_NOBITS && section->size && !strcmp(section->name, name))
			return section;
	return NULL;
}

struct prec_cursor elf_section_cursor(const struct elf_file *file,
				      const struct elf_section *section)
{
	struct prec_bytes bytes = section ? section->contents : (struct prec_bytes){ 0 };

	return prec_cursor_over(bytes.data, bytes.size, file->big_endian);
}

struct prec_bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; file->image && i < file->segment_count; i++) {
		const struct prec_segment *segment = &file->segments[i];
		struct prec_cursor in = prec_cursor_over(file->image, file->size, false);
		uint64_t within = address - segment->address;

		if (within >= segment->file_size)
			continue;
		prec_cursor_take(&in, segment->offset + within);
		return prec_cursor_bytes(&in, segment->file_size - within);
	}
	return (struct prec_bytes){ 0 };
}

int elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size,
		  struct prec_buf *room, struct prec_bytes *ret, struct prec_error *err)
{
	struct prec_cursor c = read_range(file, offset, size, room);

	*ret = (struct prec_bytes){ c.data, c.size };
	return c.failed ? fail_to_read(file, errno, err) : 0;
}

int elf_file_crc32(const struct elf_file *file, uint32_t *ret, struct prec_error *err)
{
	struct prec_buf room = { 0 };
	struct prec_bytes piece;
	int result = 0;

	*ret = 0;
	for (uint64_t at = 0; at < file->size && !result; at += PIECE_BYTES) {
		result = elf_file_read(file, at, PIECE_BYTES, &room, &piece, err);
		*ret = crc32_add(*ret, piece);
	}
	prec_buf_free(&room);
	return result;
}

int elf_file_digest(const struct elf_file *file, uint64_t *ret, struct prec_error *err)
{
	/* Segments can overlap, but hashing more than the file holds would only waste time. */
	uint64_t budget = file->size;
	struct prec_buf room = { 0 };
	int result = 0;

	*ret = 0;
	if (file->build_id.size)
		return 0;
	XXH3_state_t *state = XXH3_createState();

	if (!state)
		return prec_fail_memory(err);
	XXH3_64bits_reset(state);
	for (size_t i = 0; i < file->segment_count && !result; i++) {
		const struct prec_segment *segment = &file->segments[i];
		uint64_t left = segment->flags & PF_X ? MIN(segment->file_size, budget) : 0;
		struct prec_bytes piece;

		for (uint64_t at = segment->offset; left; at += piece.size) {
			result =
				elf_file_read(file, at, MIN(left, PIECE_BYTES), &room, &piece, err);
			if (!piece.size)
				break;
			XXH3_64bits_update(state, piece.data, piece.size);
			left -= piece.size;
			budget -= piece.size;
		}
	}
	prec_buf_free(&room);
	*ret = XXH3_64bits_digest(state);
	XXH3_freeState(state);
	return result;
}

/* The descriptor or the image in @file stays the caller's. */
static int identify(struct elf_file file, struct prec_binary *binary, struct prec_error *err)
{
	uint64_t digest;

	file.source = "the file";
	int result = read_headers(&file, false, err) ? -1 : elf_file_digest(&file, &digest, err);

	if (!result) {
		binary->build_id = file.build_id;
		binary->file_size = file.size;
		binary->mtime_ns = file.mtime_ns;
		binary->digest = digest;
		binary->machine = file.machine;
		for (size_t i = 0; i < file.segment_count; i++)
			file.segments[i].offset += file.start;
		binary->segments = file.segments;
		binary->segment_count = file.segment_count;
		file.segments = NULL;
	}
	free_headers(&file);
	return result;
}

int elf_identify(int fd, uint64_t start, struct prec_binary *binary, struct prec_error *err)
{
	return identify((struct elf_file){ .fd = fd, .start = start }, binary, err);
}

int elf_identify_image(struct prec_bytes image, struct prec_binary *binary, struct prec_error *err)
{
	struct elf_file file = { .fd = -1, .image = (uint8_t *)image.data, .size = image.size };

	return identify(file, binary, err);
}

bool elf_notes_build_id(const char *path, struct prec_build_id *ret)
{
	int fd = prec_open_regular(AT_FDCWD, path);
	uint8_t notes[4096];

	if (fd < 0)
		return false;
	ssize_t size = prec_read_at(fd, notes, sizeof(notes), 0);

	close(fd);
	return size > 0 &&
	       find_build_id(prec_cursor_over(notes, size, PREC_HOST_BIG_ENDIAN), 4, ret);
}

/* The image ends with its section headers. */
void elf_own_vdso(struct prec_buf *out)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (header)
		prec_buf_put(out, header,
			     header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}
