#include "tools/recfile/elf_file.h"

#include "libformat/base/io.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct layout {
	int fd;
	bool big_endian;
	size_t word;
	uint64_t table_offset;
	size_t entry_size;
};

struct section {
	uint32_t name, type;
	uint64_t flags, offset, size;
};

/* A cursor over as many of the bytes as could be read. */
static struct prec_cursor fetch(const struct layout *layout, uint64_t offset, void *room,
				size_t size)
{
	ssize_t got = prec_read_at(layout->fd, room, size, offset);

	return prec_cursor_over(room, got < 0 ? 0 : got, layout->big_endian);
}

static struct section read_section(const struct layout *layout, size_t index)
{
	uint8_t room[sizeof(Elf64_Shdr)];
	struct prec_cursor c = fetch(layout, layout->table_offset + index * layout->entry_size,
				     room, sizeof(room));
	struct section section = { .name = prec_cursor_u32(&c) };

	section.type = prec_cursor_u32(&c);
	section.flags = prec_cursor_uint(&c, layout->word);
	prec_cursor_take(&c, layout->word); /* Its address. */
	section.offset = prec_cursor_uint(&c, layout->word);
	section.size = prec_cursor_uint(&c, layout->word);
	return section;
}

/* Both links are a name, and then a checksum or a build id. */
static void read_link(const struct layout *layout, struct section section, char *name, size_t room,
		      struct prec_build_id *id)
{
	uint8_t bytes[PATH_MAX];
	struct prec_cursor c = fetch(layout, section.offset, bytes,
				     section.size < sizeof(bytes) ? section.size : sizeof(bytes));

	snprintf(name, room, "%s", prec_cursor_cstr(&c));
	if (id && prec_cursor_left(&c) <= sizeof(id->bytes)) {
		id->size = prec_cursor_left(&c);
		memcpy(id->bytes, bytes + c.pos, id->size);
	}
}

static void note_section(const struct layout *layout, struct section section, const char *name,
			 struct elf_file *file)
{
	if (section.type == SHT_NOBITS)
		return;
	if (section.flags & SHF_EXECINSTR)
		file->contents |= ELF_HAS_CODE;
	else if (section.type == SHT_SYMTAB)
		file->contents |= ELF_HAS_SYMBOLS;
	else if (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0 ||
		 strcmp(name, ".debug_str") == 0)
		file->contents |= ELF_HAS_DWARF;
	else if (strcmp(name, ".gnu_debuglink") == 0)
		read_link(layout, section, file->debug_link, sizeof(file->debug_link), NULL);
	else if (strcmp(name, ".gnu_debugaltlink") == 0)
		read_link(layout, section, file->shared_link, sizeof(file->shared_link),
			  &file->shared_id);
}

static void read_sections(struct elf_file *file)
{
	uint8_t header[sizeof(Elf64_Ehdr)] = { 0 };
	struct layout layout = { .fd = file->fd };
	struct prec_cursor c = fetch(&layout, 0, header, sizeof(header));

	c.big_endian = layout.big_endian = header[EI_DATA] == ELFDATA2MSB;
	layout.word = header[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	prec_cursor_take(&c, offsetof(Elf32_Ehdr, e_entry) + 2 * layout.word);
	layout.table_offset = prec_cursor_uint(&c, layout.word);
	prec_cursor_take(&c, offsetof(Elf32_Ehdr, e_shentsize) - offsetof(Elf32_Ehdr, e_flags));
	layout.entry_size = prec_cursor_u16(&c);
	size_t count = prec_cursor_u16(&c);
	struct section names = read_section(&layout, prec_cursor_u16(&c));

	/* With no section headers it can only be a program. */
	if (!count)
		file->contents = ELF_HAS_CODE;
	for (size_t i = 1; i < count; i++) {
		struct section section = read_section(&layout, i);
		char room[32];
		struct prec_cursor name =
			fetch(&layout, names.offset + section.name, room, sizeof(room));

		note_section(&layout, section, prec_cursor_cstr(&name), file);
	}
}

int elf_file_open(const char *path, struct elf_file *ret, struct prec_error *err)
{
	struct prec_binary binary = { 0 };

	*ret = (struct elf_file){ .fd = prec_open_regular(AT_FDCWD, path) };
	if (ret->fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		return prec_fail_os(err, errno, "cannot open %s", path);
	if (ret->fd < 0)
		return 0;
	if (prec_binary_identify(ret->fd, &binary, err)) {
		elf_file_close(ret);
		return err->code == PREC_ERROR_MEMORY || err->os_errno == ENOMEM ? -1 : 0;
	}
	free(binary.segments);
	fstat(ret->fd, &ret->st);
	ret->build_id = binary.build_id;
	ret->digest = binary.digest;
	read_sections(ret);
	return 1;
}

void elf_file_close(struct elf_file *file)
{
	close(file->fd);
	file->fd = -1;
}
