#include "libformat/binary/identity.h"

#include "libformat/base/io.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
	MAX_NOTE_BYTES = 64 << 10,
};

/* A file, or else an image. Files are read rather than mapped: one may shrink meanwhile. */
struct elf {
	int fd;
	struct prec_bytes image;
	bool big_endian;
	size_t word; /* 4 or 8 bytes */
	struct prec_buf scratch;
	int os_errno;
};

/* A cursor over as much of the range as exists, valid until the next call. */
static struct prec_cursor fetch(struct elf *elf, uint64_t offset, size_t size)
{
	if (elf->fd < 0) {
		size_t start = offset < elf->image.size ? offset : elf->image.size;
		size_t left = elf->image.size - start;

		return prec_cursor_over(elf->image.data + start, size < left ? size : left,
					elf->big_endian);
	}
	ssize_t got = prec_buf_reserve(&elf->scratch, size)
			      ? prec_read_at(elf->fd, elf->scratch.data, size, offset)
			      : -1;

	if (got < 0) {
		elf->os_errno = elf->scratch.failed ? ENOMEM : errno;
		return (struct prec_cursor){ .failed = true };
	}
	return prec_cursor_over(elf->scratch.data, got, elf->big_endian);
}

static bool find_build_id(struct prec_cursor c, size_t align, struct prec_build_id *ret)
{
	while (prec_cursor_left(&c)) {
		uint32_t name_size = prec_cursor_u32(&c), size = prec_cursor_u32(&c);
		uint32_t type = prec_cursor_u32(&c);
		const uint8_t *name = prec_cursor_take(&c, name_size);

		prec_cursor_take(&c, -c.pos % align);
		const uint8_t *id = prec_cursor_take(&c, size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0 && size &&
		    size <= sizeof(ret->bytes)) {
			*ret = (struct prec_build_id){ .size = size };
			memcpy(ret->bytes, id, size);
			return true;
		}
		prec_cursor_take(&c, -c.pos % align);
	}
	return false;
}

bool prec_build_id_from_notes(struct prec_bytes notes, bool big_endian, struct prec_build_id *ret)
{
	return find_build_id(prec_cursor_over(notes.data, notes.size, big_endian), 4, ret);
}

static void read_notes(struct elf *elf, uint64_t offset, uint64_t size, uint64_t align,
		       struct prec_build_id *id)
{
	if (!id->size)
		find_build_id(fetch(elf, offset, size < MAX_NOTE_BYTES ? size : MAX_NOTE_BYTES),
			      align == 8 ? 8 : 4, id);
}

/* Where the ELF header says that the program or section headers are. */
struct table {
	uint64_t offset;
	size_t entry_size, count;
};

static bool read_segments(struct elf *elf, struct table table, struct prec_binary *binary)
{
	for (size_t i = 0; i < table.count; i++) {
		struct prec_cursor c =
			fetch(elf, table.offset + i * table.entry_size, sizeof(Elf64_Phdr));
		uint32_t type = prec_cursor_u32(&c);
		struct prec_segment segment = { .flags = elf->word == 8 ? prec_cursor_u32(&c) : 0 };

		segment.offset = prec_cursor_uint(&c, elf->word);
		segment.address = prec_cursor_uint(&c, elf->word);
		prec_cursor_take(&c, elf->word);
		segment.file_size = prec_cursor_uint(&c, elf->word);
		segment.memory_size = prec_cursor_uint(&c, elf->word);
		if (elf->word == 4)
			segment.flags = prec_cursor_u32(&c);
		uint64_t align = prec_cursor_uint(&c, elf->word);

		if (c.failed)
			return false;
		if (type == PT_LOAD)
			binary->segments[binary->segment_count++] = segment;
		else if (type == PT_NOTE)
			read_notes(elf, segment.offset, segment.file_size, align,
				   &binary->build_id);
	}
	return true;
}

/* Kernel modules have no program headers, and some debug files' point nowhere. */
static void read_section_notes(struct elf *elf, struct table table, struct prec_build_id *id)
{
	for (size_t i = 0; i < table.count && !id->size; i++) {
		struct prec_cursor c =
			fetch(elf, table.offset + i * table.entry_size, sizeof(Elf64_Shdr));

		prec_cursor_take(&c, 4);
		uint32_t type = prec_cursor_u32(&c);

		prec_cursor_take(&c, 2 * elf->word);
		uint64_t offset = prec_cursor_uint(&c, elf->word);
		uint64_t size = prec_cursor_uint(&c, elf->word);

		prec_cursor_take(&c, 8);
		uint64_t align = prec_cursor_uint(&c, elf->word);

		if (c.failed)
			return;
		if (type == SHT_NOTE)
			read_notes(elf, offset, size, align, id);
	}
}

static void digest_code(struct elf *elf, struct prec_binary *binary)
{
	const size_t step = 64 << 10;
	XXH3_state_t *state = XXH3_createState();
	/* Segments can overlap, but hashing more than the file holds would only waste time. */
	uint64_t budget = binary->file_size;

	if (!state) {
		elf->os_errno = ENOMEM;
		return;
	}
	XXH3_64bits_reset(state);
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct prec_segment *segment = &binary->segments[i];
		uint64_t left = segment->file_size < budget ? segment->file_size : budget;

		for (uint64_t at = segment->offset; left && segment->flags & PF_X;) {
			struct prec_cursor c = fetch(elf, at, left < step ? left : step);

			if (!c.size)
				break;
			XXH3_64bits_update(state, c.data, c.size);
			at += c.size;
			left -= c.size;
			budget -= c.size;
		}
	}
	binary->digest = XXH3_64bits_digest(state);
	XXH3_freeState(state);
}

static bool read_headers(struct elf *elf, struct prec_binary *binary)
{
	struct prec_cursor c = fetch(elf, 0, sizeof(Elf64_Ehdr));
	const uint8_t *ident = prec_cursor_take(&c, EI_NIDENT);
	struct table segments, sections;

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return false;
	c.big_endian = elf->big_endian = ident[EI_DATA] == ELFDATA2MSB;
	elf->word = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	prec_cursor_take(&c, 2);
	binary->machine = prec_cursor_u16(&c);
	prec_cursor_take(&c, 4 + elf->word);
	segments.offset = prec_cursor_uint(&c, elf->word);
	sections.offset = prec_cursor_uint(&c, elf->word);
	prec_cursor_take(&c, 6);
	segments.entry_size = prec_cursor_u16(&c);
	segments.count = prec_cursor_u16(&c);
	sections.entry_size = prec_cursor_u16(&c);
	sections.count = prec_cursor_u16(&c);
	if (c.failed || segments.count > PREC_MAX_SEGMENTS)
		return false;

	binary->segments = calloc(segments.count + 1, sizeof(*binary->segments));
	if (!binary->segments) {
		elf->os_errno = ENOMEM;
		return false;
	}
	if (!read_segments(elf, segments, binary))
		return false;
	read_section_notes(elf, sections, &binary->build_id);
	if (!binary->build_id.size)
		digest_code(elf, binary);
	return true;
}

static int identify(struct elf *elf, uint64_t size, uint64_t mtime_ns, struct prec_binary *binary,
		    struct prec_error *err)
{
	struct prec_binary found = *binary;

	found.build_id = (struct prec_build_id){ 0 };
	found.file_size = size;
	found.mtime_ns = mtime_ns;
	found.digest = 0;
	found.segments = NULL;
	found.segment_count = 0;
	bool sound = read_headers(elf, &found);

	prec_buf_free(&elf->scratch);
	if (sound && !elf->os_errno) {
		*binary = found;
		return 0;
	}
	free(found.segments);
	if (elf->os_errno == ENOMEM)
		return prec_fail_memory(err);
	if (elf->os_errno)
		return prec_fail_os(err, elf->os_errno, "cannot read the file");
	return prec_fail(err, PREC_ERROR_MALFORMED, "not an ELF file");
}

int prec_binary_identify(int fd, struct prec_binary *binary, struct prec_error *err)
{
	struct stat st;

	if (fstat(fd, &st))
		return prec_fail_os(err, errno, "cannot read the file");
	return identify(&(struct elf){ .fd = fd }, st.st_size,
			st.st_mtim.tv_sec * 1000000000ull + st.st_mtim.tv_nsec, binary, err);
}

int prec_binary_identify_image(struct prec_bytes image, struct prec_binary *binary,
			       struct prec_error *err)
{
	return identify(&(struct elf){ .fd = -1, .image = image }, image.size, 0, binary, err);
}
