/* Just enough of ELF's symbol tables, in either class, to find one function by its name. */
#include "recorder/event/symbol.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libformat/base/io.h"
#include "libformat/cli/message.h"
#include "recorder/event/hint.h"

/* In .gnu.version: this is not the version that new programs link to. */
#define VERSION_HIDDEN 0x8000

struct image {
	struct prec_bytes bytes;
	size_t word; /* 4 or 8, by the file's class. */
	uint64_t sections, section_size, section_count;
};

struct section {
	uint32_t type, link;
	uint64_t address, offset;
	struct prec_cursor contents;
};

struct symbol {
	uint32_t name;
	uint8_t type;
	uint16_t section;
	uint64_t address;
};

struct search {
	const char *name;
	bool found, ambiguous, indirect;
	uint64_t offset;
	struct spelling_hint hint;
	bool wants_hint;
};

static struct prec_cursor cursor_at(const struct image *image, uint64_t offset)
{
	struct prec_cursor c =
		prec_cursor_over(image->bytes.data, image->bytes.size, PREC_HOST_BIG_ENDIAN);

	prec_cursor_take(&c, offset);
	return c;
}

static bool read_header(struct image *image)
{
	struct prec_cursor c = cursor_at(image, 0);
	const uint8_t *ident = prec_cursor_take(&c, EI_NIDENT);

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return false;
	image->word = ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	prec_cursor_take(&c, 8 + 2 * image->word); /* Type, machine, version, entry, phoff. */
	image->sections = prec_cursor_uint(&c, image->word);
	prec_cursor_take(&c, 10); /* Flags, ehsize, phentsize, phnum. */
	image->section_size = prec_cursor_u16(&c);
	image->section_count = prec_cursor_u16(&c);
	return !c.failed;
}

/* A section that is not in the file has the type SHT_NULL. */
static struct section read_section(const struct image *image, uint64_t index)
{
	struct prec_cursor c = cursor_at(image, image->sections);
	struct section section;
	uint64_t size;

	prec_cursor_take(&c, index * image->section_size + 4); /* And the name. */
	section.type = prec_cursor_u32(&c);
	prec_cursor_take(&c, image->word); /* Flags. */
	section.address = prec_cursor_uint(&c, image->word);
	section.offset = prec_cursor_uint(&c, image->word);
	size = prec_cursor_uint(&c, image->word);
	section.link = prec_cursor_u32(&c);

	struct prec_cursor from = cursor_at(image, section.offset);

	section.contents = prec_cursor_split(&from, size);
	if (c.failed || from.failed || index >= image->section_count)
		section.type = SHT_NULL;
	return section;
}

static struct symbol read_symbol(const struct image *image, struct prec_cursor *c)
{
	struct symbol symbol = { .name = prec_cursor_u32(c) };

	if (image->word == 4) {
		symbol.address = prec_cursor_u32(c);
		prec_cursor_take(c, 4); /* Size. */
	}
	symbol.type = ELF64_ST_TYPE(prec_cursor_u8(c));
	prec_cursor_take(c, 1); /* Visibility. */
	symbol.section = prec_cursor_u16(c);
	if (image->word == 8) {
		symbol.address = prec_cursor_u64(c);
		prec_cursor_take(c, 8); /* Size. */
	}
	return symbol;
}

static void consider(const struct image *image, const struct symbol *symbol, const char *name,
		     struct search *search)
{
	size_t length = strlen(search->name);
	struct section home;
	uint64_t offset;

	if (search->wants_hint)
		hint_consider(&search->hint, name);
	if (strncmp(name, search->name, length) != 0 ||
	    (name[length] && !prec_starts_with(name + length, "@@")))
		return;
	home = read_section(image, symbol->section);
	offset = symbol->address - home.address;
	if (home.type != SHT_PROGBITS || offset >= home.contents.size)
		return;
	offset += home.offset;
	search->ambiguous |= search->found && offset != search->offset;
	search->indirect |= symbol->type == STT_GNU_IFUNC;
	search->found = true;
	search->offset = offset;
}

/* @versions has a word for each symbol, or has failed. */
static void search_table(const struct image *image, struct section table,
			 struct prec_cursor versions, struct search *search)
{
	struct section strings = read_section(image, table.link);

	while (prec_cursor_left(&table.contents)) {
		struct symbol symbol = read_symbol(image, &table.contents);
		bool hidden = prec_cursor_u16(&versions) & VERSION_HIDDEN;
		struct prec_cursor name = strings.contents;

		prec_cursor_take(&name, symbol.name);
		if (!table.contents.failed && !hidden && symbol.section != SHN_UNDEF &&
		    (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC))
			consider(image, &symbol, prec_cursor_cstr(&name), search);
	}
}

/* The first section of this type. Its contents are empty if there is none. */
static struct section find_section(const struct image *image, uint32_t type)
{
	for (uint64_t i = 0; i < image->section_count; i++) {
		struct section section = read_section(image, i);

		if (section.type == type)
			return section;
	}
	return (struct section){ .contents.failed = true };
}

static void search_image(const struct image *image, struct search *search)
{
	search_table(image, find_section(image, SHT_DYNSYM),
		     find_section(image, SHT_GNU_versym).contents, search);
	if (!search->found)
		search_table(image, find_section(image, SHT_SYMTAB),
			     (struct prec_cursor){ .failed = true }, search);
}

static int find_function(struct image *image, const char *path, const char *name, uint64_t *ret,
			 struct prec_error *err)
{
	struct search search = { .name = name };

	if (!read_header(image))
		return refuse(err, "%s is not an ELF file", path);
	search_image(image, &search);
	if (search.ambiguous) {
		(void)refuse(err, "%s has several functions called '%s'", path, name);
		return advise(err, "give the file offset of one, which objdump -dF shows");
	}
	if (search.indirect) {
		(void)refuse(
			err,
			"'%s' in %s only chooses, at start-up, which function will do its work",
			name, path);
		return advise(err,
			      "probe that function, by the file offset that objdump -dF shows");
	}
	if (search.found) {
		*ret = search.offset;
		return 0;
	}

	search.wants_hint = true;
	hint_init(&search.hint, name);
	search_image(image, &search);
	(void)refuse(err, "%s has no function '%s'", path, name);
	if (*search.hint.nearest)
		return hint_advise(&search.hint, err);
	return advise(err,
		      "give its name as nm shows it, or its file offset if the file is stripped");
}

int symbol_file_offset(const char *path, const char *name, uint64_t *ret, struct prec_error *err)
{
	int fd = prec_open_regular(AT_FDCWD, path), result;
	struct stat status;
	void *data = MAP_FAILED;

	if (fd < 0)
		return prec_fail_os(err, errno, "cannot open %s", path);
	if (fstat(fd, &status) == 0)
		data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED) {
		result = prec_fail_os(err, errno, "cannot read %s as an ELF file", path);
	} else {
		result = find_function(&(struct image){ .bytes = { data, status.st_size } }, path,
				       name, ret, err);
		munmap(data, status.st_size);
	}
	close(fd);
	return result;
}
