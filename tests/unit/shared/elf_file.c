/* ELF files of each class and byte order: whole, cut and damaged. */
#include "libformat/base/io.h"
#include "libformat/binary/crc32.h"
#include "libformat/binary/elf_symtab.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#define ASSERT_OK(call) ck_assert_msg((call) == 0, "%s", err.cause)

enum id_place {
	IN_SEGMENT,
	IN_SECTION,
	NOWHERE,
};

/* Names and contents are laid out in this order, at equal distances. */
enum section {
	NONE,
	NOTES,
	TEXT,
	SYMTAB,
	NAMES,
	LARGE_INDEXES,
	DEBUG_LINK,
	ALT_LINK,
	SECTION_COUNT,
};

enum {
	SEGMENTS_AT = 0x40,
	SECTIONS_AT = 0x100,
	SECTION_BYTES = 0x100,
	NAME_BYTES = 0x20,
	NOTE_BYTES = 44,
	BASE = 0x400000,
};

#define CONTENTS_AT(section) (0x200 + SECTION_BYTES * (section))

static const char code[] = "the code";

struct form {
	size_t word;
	bool big_endian;
	bool is_extended; /* With the numbers that do not fit the header in section 0. */
	enum id_place place;
};

static struct form form_of(int number)
{
	return (struct form){ number & 1 ? 4 : 8, number & 2, number & 4, number / 8 % 3 };
}

static void pad_to(struct prec_buf *out, size_t size)
{
	prec_buf_zeros(out, size - out->size);
}

static void put_header(struct prec_buf *out, struct form form)
{
	bool wide = form.word == 8;
	const uint16_t numbers[] = { 0,
				     wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr),
				     2,
				     wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr),
				     form.is_extended ? 0 : SECTION_COUNT,
				     form.is_extended ? SHN_XINDEX : NAMES };

	prec_buf_printf(out, ELFMAG "%c%c", wide ? ELFCLASS64 : ELFCLASS32,
			form.big_endian ? ELFDATA2MSB : ELFDATA2LSB);
	pad_to(out, EI_NIDENT);
	prec_buf_u16(out, ET_DYN);
	prec_buf_u16(out, EM_S390);
	prec_buf_u32(out, EV_CURRENT);
	prec_buf_uint(out, form.word, BASE + 1);
	prec_buf_uint(out, form.word, SEGMENTS_AT);
	prec_buf_uint(out, form.word, SECTIONS_AT);
	prec_buf_u32(out, 0);
	for (size_t i = 0; i < PREC_COUNT_OF(numbers); i++)
		prec_buf_u16(out, numbers[i]);
}

static void put_segment(struct prec_buf *out, size_t word, uint32_t type, uint64_t offset,
			uint64_t size)
{
	const uint64_t words[] = { offset, BASE + offset, 0, size, size + 1 };

	prec_buf_u32(out, type);
	if (word == 8)
		prec_buf_u32(out, PF_R | PF_X);
	for (size_t i = 0; i < PREC_COUNT_OF(words); i++)
		prec_buf_uint(out, word, words[i]);
	if (word == 4)
		prec_buf_u32(out, PF_R | PF_X);
	prec_buf_uint(out, word, 4);
}

static void put_section(struct prec_buf *out, size_t word, enum section index, uint32_t type,
			uint64_t size)
{
	prec_buf_u32(out, NAME_BYTES * index);
	prec_buf_u32(out, type);
	prec_buf_uint(out, word, index == TEXT ? SHF_EXECINSTR : 0);
	prec_buf_uint(out, word, BASE + CONTENTS_AT(index));
	prec_buf_uint(out, word, CONTENTS_AT(index));
	prec_buf_uint(out, word, size);
	prec_buf_u32(out, NAMES);
	prec_buf_u32(out, 0);
	prec_buf_uint(out, word, 4);
	prec_buf_uint(out, word, 0);
}

static void put_note(struct prec_buf *out, uint32_t type, const char *contents)
{
	prec_buf_u32(out, 4);
	prec_buf_u32(out, strlen(contents));
	prec_buf_u32(out, type);
	prec_buf_put(out, "GNU", 4);
	prec_buf_text(out, contents);
	prec_buf_zeros(out, -out->size % 4);
}

/* Its size is one more than its value. */
static void put_symbol(struct prec_buf *out, size_t word, uint32_t name, uint16_t section,
		       uint64_t value)
{
	prec_buf_u32(out, name);
	for (size_t i = 0; word == 4 && i < 2; i++)
		prec_buf_u32(out, value + i);
	prec_buf_u8(out, ELF64_ST_INFO(STB_WEAK, STT_FUNC));
	prec_buf_u8(out, 0);
	prec_buf_u16(out, section);
	for (size_t i = 0; word == 8 && i < 2; i++)
		prec_buf_u64(out, value + i);
}

static void put_contents(struct prec_buf *out, size_t word)
{
	static const char names[SECTION_COUNT][NAME_BYTES] = {
		[NOTES] = "hot",
		[TEXT] = ".text",
		[DEBUG_LINK] = ".gnu_debuglink",
		[ALT_LINK] = ".gnu_debugaltlink",
	};

	pad_to(out, CONTENTS_AT(NOTES));
	put_note(out, NT_GNU_ABI_TAG, "other");
	put_note(out, NT_GNU_BUILD_ID, "abcd");
	pad_to(out, CONTENTS_AT(TEXT));
	prec_buf_put(out, code, sizeof(code));
	pad_to(out, CONTENTS_AT(SYMTAB));
	put_symbol(out, word, NAME_BYTES * NOTES, TEXT, 10);
	put_symbol(out, word, sizeof(names), SHN_XINDEX, 20);
	put_symbol(out, word, 0, SHN_ABS, 30);
	pad_to(out, CONTENTS_AT(NAMES));
	prec_buf_put(out, names, sizeof(names));
	prec_buf_u32(out, 0);
	prec_buf_u32(out, TEXT);
	pad_to(out, CONTENTS_AT(DEBUG_LINK));
	prec_buf_put(out, "a.debug", 8);
	prec_buf_u32(out, 0x11223344);
	pad_to(out, CONTENTS_AT(ALT_LINK));
	prec_buf_put(out, "../dwz\0wxyz", 11);
}

static struct prec_buf make_image(struct form form)
{
	struct prec_buf out = { .big_endian = form.big_endian };
	size_t word = form.word;

	put_header(&out, form);
	pad_to(&out, SEGMENTS_AT);
	put_segment(&out, word, form.place == IN_SEGMENT ? PT_NOTE : PT_NULL, CONTENTS_AT(NOTES),
		    NOTE_BYTES);
	put_segment(&out, word, PT_LOAD, CONTENTS_AT(TEXT), sizeof(code));
	pad_to(&out, SECTIONS_AT);
	put_section(&out, word, NONE, SHT_NULL, form.is_extended ? SECTION_COUNT : 0);
	put_section(&out, word, NOTES, form.place == IN_SECTION ? SHT_NOTE : SHT_NULL, NOTE_BYTES);
	put_section(&out, word, TEXT, SHT_PROGBITS, sizeof(code));
	put_section(&out, word, SYMTAB, SHT_SYMTAB, 3 * (8 + 2 * word));
	put_section(&out, word, NAMES, SHT_STRTAB, SECTION_BYTES);
	put_section(&out, word, LARGE_INDEXES, SHT_SYMTAB_SHNDX, 8);
	put_section(&out, word, DEBUG_LINK, SHT_PROGBITS, 12);
	put_section(&out, word, ALT_LINK, SHT_PROGBITS, 11);
	put_contents(&out, word);
	return out;
}

static int descriptor_of(struct prec_buf image)
{
	int fd = memfd_create("elf", 0);

	ck_assert(fd >= 0 && prec_write_all(fd, image.data, image.size) == 0);
	return fd;
}

/* NULL if it is refused. A copy has no spare room, so a sanitizer sees any read past its end. */
static struct elf_file *open_image(struct prec_buf image, bool as_file)
{
	struct elf_file *file = NULL;
	struct prec_error err;

	if (as_file) {
		static char path[32];
		int fd = descriptor_of(image);

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (elf_file_open(path, &file, &err) == 0)
			ASSERT_OK(elf_file_map(file, &err));
		close(fd);
	} else {
		struct prec_buf copy = { .data = malloc(image.size + !image.size),
					 .size = image.size };

		memcpy(copy.data, image.data, image.size);
		elf_file_from_image(&copy, "image", &file, &err);
	}
	ck_assert(file || err.code == PREC_ERROR_MALFORMED);
	return file;
}

TEST_LOOP(a_file_is_known_by_its_build_id_or_else_by_its_code, 48)
{
	struct form form = form_of(_i);
	struct prec_buf elf = make_image(form);
	struct prec_binary binary = { 0 };
	struct prec_error err;

	if (_i < 24)
		ASSERT_OK(elf_identify(descriptor_of(elf), 0, &binary, &err));
	else
		ASSERT_OK(elf_identify_image((struct prec_bytes){ elf.data, elf.size }, &binary,
					     &err));
	ck_assert_str_eq((const char *)binary.build_id.bytes, form.place == NOWHERE ? "" : "abcd");
	ck_assert_uint_eq(binary.digest,
			  form.place == NOWHERE ? XXH3_64bits(code, sizeof(code)) : 0);
	ck_assert(binary.machine == EM_S390 && binary.file_size == elf.size);
	ck_assert_uint_eq(binary.segment_count, 1);
	ck_assert(binary.segments->offset == CONTENTS_AT(TEXT) &&
		  binary.segments->address == BASE + CONTENTS_AT(TEXT) &&
		  binary.segments->file_size == sizeof(code) &&
		  binary.segments->memory_size == sizeof(code) + 1 &&
		  binary.segments->flags == (PF_R | PF_X));
	free(binary.segments);
	prec_buf_free(&elf);
}

TEST_LOOP(sections_and_links_are_read, 16)
{
	struct prec_buf image = make_image(form_of(_i));
	struct elf_file *file = open_image(image, _i & 8);
	const struct elf_section *text = elf_file_section(file, ".text");

	ck_assert(file->type == ET_DYN && file->entry == BASE + 1);
	ck_assert(file->has_code && file->has_symbols && !file->has_dwarf);
	ck_assert(text == elf_file_section_at(file, TEXT) &&
		  !elf_file_section_at(file, SECTION_COUNT));
	ck_assert(text->address == BASE + CONTENTS_AT(TEXT) && text->contents.size == sizeof(code));
	ck_assert_str_eq((const char *)text->contents.data, code);
	ck_assert_str_eq(file->debug_link, "a.debug");
	ck_assert_uint_eq(file->debug_link_checksum, 0x11223344);
	ck_assert_str_eq(file->alt_link, "../dwz");
	ck_assert(file->alt_build_id.size == 4 && !memcmp(file->alt_build_id.bytes, "wxyz", 4));
	elf_file_release(file);
	prec_buf_free(&image);
}

TEST_LOOP(symbols_are_read, 4)
{
	struct prec_buf image = make_image(form_of(_i));
	struct elf_file *file = open_image(image, false);
	struct elf_symtab table = elf_symtab_of(file, SHT_SYMTAB);
	struct elf_symbol symbol;
	uint64_t value;

	for (size_t i = 0; i < 3; i++) {
		ck_assert(elf_symtab_get(&table, i, &symbol));
		ck_assert_str_eq(symbol.name, i ? "" : "hot");
		ck_assert(symbol.value == 10 * (i + 1) && symbol.size == symbol.value + 1);
		ck_assert(symbol.type == STT_FUNC && symbol.binding == STB_WEAK &&
			  !symbol.is_hidden);
		ck_assert(symbol.section == (i < 2 ? &file->sections[TEXT] : NULL));
	}
	ck_assert(!elf_symtab_get(&table, 3, &symbol) && !elf_symtab_of(file, SHT_DYNSYM).count);
	ck_assert(elf_symbol_value(file, "hot", &value) && value == 10);
	ck_assert(!elf_symbol_value(file, "ho", &value));
	elf_file_release(file);
	prec_buf_free(&image);
}

static bool lies_within(const struct elf_file *file, const void *data, size_t size)
{
	uintptr_t offset = (uintptr_t)data - (uintptr_t)file->image;

	return !size || (offset < file->size && size <= file->size - offset);
}

/* All that it hands out is inside the file. */
static void check_bounds(const struct elf_file *file)
{
	struct elf_symtab table = elf_symtab_of(file, SHT_SYMTAB);
	struct elf_symbol symbol;
	struct prec_error err;
	bool is_inside = true;
	uint64_t digest;

	elf_for_each_section(file, section)
		is_inside &= lies_within(file, section->contents.data, section->contents.size) &&
			     strlen(section->name) <= file->size;
	for (size_t i = 0; elf_symtab_get(&table, i, &symbol); i++)
		is_inside &=
			!*symbol.name || lies_within(file, symbol.name, strlen(symbol.name) + 1);
	ck_assert(is_inside);
	ASSERT_OK(elf_file_digest(file, &digest, &err));
}

TEST_LOOP(a_cut_file_gives_the_whole_id_or_none, 4)
{
	struct prec_buf image = make_image((struct form){ .word = 8, .place = _i & 1 });

	while (image.size--) {
		struct elf_file *file = open_image(image, _i & 2);

		ck_assert_int_eq(!file, image.size < SEGMENTS_AT + 2 * sizeof(Elf64_Phdr));
		if (!file)
			continue;
		ck_assert_uint_eq(file->build_id.size,
				  image.size < CONTENTS_AT(NOTES) + NOTE_BYTES ? 0 : 4);
		check_bounds(file);
		elf_file_release(file);
	}
	prec_buf_free(&image);
}

TEST_LOOP(notes_are_read_only_up_to_a_limit, 2)
{
	struct prec_buf image = make_image((struct form){ .word = 8, .place = NOWHERE });
	size_t count = _i ? 1000 : 10;

	prec_store(image.data + offsetof(Elf64_Ehdr, e_shoff), 8, image.size, false);
	prec_store(image.data + offsetof(Elf64_Ehdr, e_shnum), 2, count + 1, false);
	for (size_t i = 0; i < count; i++)
		put_section(&image, 8, TEXT, SHT_NOTE, 64 << 10);
	put_section(&image, 8, NOTES, SHT_NOTE, NOTE_BYTES);
	struct elf_file *file = open_image(image, false);

	ck_assert_uint_eq(file->build_id.size, _i ? 0 : 4);
	elf_file_release(file);
	prec_buf_free(&image);
}

TEST_LOOP(damage_leads_nowhere_outside_the_file, 24)
{
	uint64_t seed = _i;

	for (int round = 0; round < 500; round++) {
		struct prec_buf image = make_image(form_of(_i));

		/* The headers come first, and half of all damage is to them. */
		for (int i = 0; i < 12; i++)
			image.data[unit_random(&seed) % (i & 1 ? image.size : CONTENTS_AT(NOTES))] =
				i & 2 ? 0xff : unit_random(&seed);
		struct elf_file *file = open_image(image, round % 8 == 0);

		if (file)
			check_bounds(file);
		elf_file_release(file);
		prec_buf_free(&image);
	}
}

TEST_LOOP(the_checksum_is_that_of_zlib_however_it_is_split, 44)
{
	const uint8_t *text = (const uint8_t *)"The quick brown fox jumps over the lazy dog";
	uint32_t crc = crc32_add(0, (struct prec_bytes){ text, _i });

	ck_assert_uint_eq(crc32_add(crc, (struct prec_bytes){ text + _i, 43 - _i }), 0x414fa339);
}
