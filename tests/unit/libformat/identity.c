/* Build ids and load segments, from ELF files of each class and byte order. */
#include "libformat/binary/elf_file.h"
#include "tests/unit/libformat/drafts.h"

#include <elf.h>
#include <stdlib.h>
#include <xxhash.h>

enum id_place {
	IN_SEGMENT,
	IN_SECTION,
	NOWHERE,
};

enum {
	SEGMENTS_AT = 0x40,
	SECTIONS_AT = 0x100,
	NOTES_AT = 0x180,
	CODE_AT = 0x200,
};

static const char code[] = "the code";

static void put_segment(struct prec_buf *out, size_t word, uint32_t type, uint64_t offset,
			uint64_t size)
{
	const uint64_t words[] = { offset, 0x400000 + offset, 0, size, size + 1 };

	prec_buf_u32(out, type);
	if (word == 8)
		prec_buf_u32(out, PF_R | PF_X);
	for (size_t i = 0; i < PREC_COUNT_OF(words); i++)
		prec_buf_uint(out, word, words[i]);
	if (word == 4)
		prec_buf_u32(out, PF_R | PF_X);
	prec_buf_uint(out, word, 4);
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

static struct prec_buf elf_file(size_t word, bool big_endian, enum id_place place)
{
	const uint16_t sizes[] = { 0, word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), 2,
				   word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 1 };
	struct prec_buf out = { .big_endian = big_endian };

	prec_buf_printf(&out, ELFMAG "%c%c", word == 8 ? ELFCLASS64 : ELFCLASS32,
			big_endian ? ELFDATA2MSB : ELFDATA2LSB);
	prec_buf_zeros(&out, EI_NIDENT + 2 - out.size);
	prec_buf_u16(&out, EM_S390);
	prec_buf_zeros(&out, 4 + word);
	prec_buf_uint(&out, word, SEGMENTS_AT);
	prec_buf_uint(&out, word, SECTIONS_AT);
	prec_buf_u32(&out, 0);
	for (size_t i = 0; i < PREC_COUNT_OF(sizes); i++)
		prec_buf_u16(&out, sizes[i]);
	prec_buf_zeros(&out, SEGMENTS_AT - out.size);
	put_segment(&out, word, place == IN_SEGMENT ? PT_NOTE : PT_NULL, NOTES_AT, 44);
	put_segment(&out, word, PT_LOAD, CODE_AT, sizeof(code));
	prec_buf_zeros(&out, SECTIONS_AT + 4 - out.size);
	prec_buf_u32(&out, place == IN_SECTION ? SHT_NOTE : SHT_PROGBITS);
	prec_buf_zeros(&out, 2 * word);
	prec_buf_uint(&out, word, NOTES_AT);
	prec_buf_uint(&out, word, 44);
	prec_buf_zeros(&out, NOTES_AT - out.size);
	put_note(&out, NT_GNU_ABI_TAG, "other");
	put_note(&out, NT_GNU_BUILD_ID, "abcd");
	prec_buf_zeros(&out, CODE_AT - out.size);
	prec_buf_put(&out, code, sizeof(code));
	return out;
}

TEST_LOOP(a_file_is_known_by_its_build_id_or_else_by_its_code, 24)
{
	const enum id_place place = _i / 8;
	struct prec_buf elf = elf_file(_i & 1 ? 4 : 8, _i & 2, place);
	struct prec_binary binary = { 0 };
	struct prec_error err;

	if (_i & 4)
		ASSERT_OK(elf_identify(memory_file_create(elf.data, elf.size).fd, &binary, &err));
	else
		ASSERT_OK(elf_identify_image((struct prec_bytes){ elf.data, elf.size }, &binary,
					     &err));
	ck_assert_str_eq((const char *)binary.build_id.bytes, place == NOWHERE ? "" : "abcd");
	ck_assert_uint_eq(binary.digest, place == NOWHERE ? XXH3_64bits(code, sizeof(code)) : 0);
	ck_assert(binary.machine == EM_S390 && binary.file_size == elf.size);
	ck_assert_uint_eq(binary.segment_count, 1);
	ck_assert(binary.segments->offset == CODE_AT && binary.segments->address == 0x400200 &&
		  binary.segments->file_size == sizeof(code) &&
		  binary.segments->memory_size == sizeof(code) + 1 &&
		  binary.segments->flags == (PF_R | PF_X));
	free(binary.segments);
	prec_buf_free(&elf);
}

TEST_LOOP(a_cut_file_gives_the_whole_id_or_none, 2)
{
	struct prec_buf elf = elf_file(8, false, _i);

	for (size_t size = 0; size < elf.size; size++) {
		struct prec_binary binary = { 0 };
		struct prec_error err;
		int result =
			elf_identify_image((struct prec_bytes){ elf.data, size }, &binary, &err);

		ck_assert_int_eq(result, -(size < SEGMENTS_AT + 2 * sizeof(Elf64_Phdr)));
		ck_assert_uint_eq(binary.build_id.size, size < NOTES_AT + 44 ? 0 : 4);
		free(binary.segments);
	}
	prec_buf_free(&elf);
}

TEST(build_ids_match_but_for_padding_and_perfs_cut)
{
	const struct prec_build_id none = { 0 }, brief = { 2, { 1, 2 } }, padded = { 20, { 1, 2 } };
	const struct prec_build_id other = { 20, { 1, 2, 3 } },
				   lengthy = { 32, { 1, 2, [31] = 9 } };

	ck_assert(prec_build_id_matches(&brief, &padded) && prec_build_id_matches(&padded, &brief));
	ck_assert(prec_build_id_matches(&padded, &lengthy));
	ck_assert(!prec_build_id_matches(&brief, &other) &&
		  !prec_build_id_matches(&other, &padded));
	ck_assert(!prec_build_id_matches(&none, &none));
}
