/*
 * Stores the machine code of the functions in which samples fell. Listing all of it would take
 * longer than the rest of a short conversion, so the hottest come first, within a budget that grows
 * with the samples. perfq lists the others from their code.
 */
#include "converter/commit/commit.h"

#include "converter/tables/sql.h"
#include "libformat/base/text.h"
#include "libformat/disassembly/disassembly.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
	LISTED_BYTES = 2 << 10,
	SAMPLES_FOR_A_BYTE = 32,
	/* Naming what a function calls is this much cheaper than listing it. */
	NAMED_FOR_LISTED = 8,
};

struct sampled_function {
	uint64_t samples;
	uint32_t id;
	bool is_listed, is_named;
};

struct code_writer {
	struct conversion_output *output;
	uint32_t function_id;
	struct sym_body body;
	struct prec_buf lines, targets;
	struct prec_map file_ids; /* By the store's text. */
};

static int by_heat(const void *left, const void *right)
{
	const struct sampled_function *a = left, *b = right;

	if (a->samples != b->samples)
		return a->samples < b->samples ? 1 : -1;
	return (a->id > b->id) - (a->id < b->id);
}

static int by_id(const void *left, const void *right)
{
	const struct sampled_function *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

/* Fill @functions, which is zeroed and has a place for each id. Tells how many there are. */
static bool find_sampled(const struct conversion *c, struct sampled_function *functions,
			 size_t *count)
{
	const struct code_catalog *catalog = &c->output->catalog;
	uint64_t *by_frame = calloc(catalog->frame_capacity + 1, sizeof(*by_frame));

	if (!by_frame)
		return false;
	for (size_t i = 0; i < c->tallies.count; i++)
		by_frame[c->tallies.items[i].frame_id] += c->tallies.items[i].samples;
	for (const struct place *place = catalog->last_place; place; place = place->previous) {
		functions[place->symbol_id].samples += by_frame[*place->frames];
		by_frame[*place->frames] = 0;
	}
	free(by_frame);
	for (uint32_t id = 1; id < catalog->function_capacity; id++)
		if (functions[id].samples)
			functions[(*count)++] =
				(struct sampled_function){ functions[id].samples, .id = id };
	return true;
}

static void spend_budget(const struct conversion *c, struct sampled_function *functions,
			 size_t count)
{
	int64_t listed = LISTED_BYTES + (int64_t)(c->samples / SAMPLES_FOR_A_BYTE);
	int64_t named = NAMED_FOR_LISTED * listed;

	qsort(functions, count, sizeof(*functions), by_heat);
	for (struct sampled_function *at = functions; at < functions + count; at++) {
		const struct sym_function *function = catalog_function(&c->output->catalog, at->id);
		bool is_file = function->module->kind <= SYM_KIND_VDSO;
		int64_t size = is_file ? (int64_t)(function->size & INT32_MAX) : 0;

		at->is_listed = c->instructions == INSTRUCTIONS_ALL || size <= listed;
		at->is_named = at->is_listed || named > 0;
		listed -= at->is_listed ? size : 0;
		named -= size;
	}
	qsort(functions, count, sizeof(*functions), by_id);
}

static int encode_notes(struct code_writer *writer, struct prec_error *err)
{
	const struct sym_body *body = &writer->body;

	writer->lines.size = writer->targets.size = 0;
	for (size_t i = 0; i < body->line_count; i++) {
		const struct sym_line *line = &body->lines[i];
		uint64_t *known = prec_map_insert(&writer->file_ids, (uintptr_t)line->file + 1);
		uint32_t id = known ? (uint32_t)*known : 0;

		if (!known)
			return prec_fail_memory(err);
		if (!id && catalog_text(&writer->output->catalog, line->file, &id, err))
			return -1;
		*known = id;
		prec_buf_varint(&writer->lines, line->offset - (i ? line[-1].offset : 0));
		prec_buf_varint(&writer->lines, id);
		prec_buf_varint(&writer->lines, line->line);
	}
	for (size_t i = 0; i < body->target_count; i++) {
		const struct sym_target *target = &body->targets[i];

		prec_buf_varint(&writer->targets, target->offset - (i ? target[-1].offset : 0));
		prec_text_utf8(&writer->targets, target->name, strlen(target->name));
		prec_buf_zeros(&writer->targets, 1);
	}
	return writer->lines.failed || writer->targets.failed ? prec_fail_memory(err) : 0;
}

static int write_instruction(void *context, const struct listed_instruction *instruction,
			     struct prec_error *err)
{
	const struct code_writer *writer = context;
	struct db_instruction_rows row = {
		.function_id = value_int(writer->function_id),
		.address = value_int((int64_t)instruction->address),
		.bytes = value_blob(instruction->bytes.data, instruction->bytes.size),
		.mnemonic = value_string(*instruction->mnemonic ? instruction->mnemonic : NULL),
		.text = value_string(instruction->text),
		.file_id = value_id((int64_t)instruction->file_id),
		.line = value_id((int64_t)instruction->line),
		.flow = value_string(instruction->flow),
		.target = value_int_if(instruction->has_target, (int64_t)instruction->target),
		.target_name = value_string(instruction->target_name),
	};

	if (instruction->target_name)
		row.target_name.type = VALUE_TEXT;
	return ROW_ADD(writer->output->db, &row, err);
}

static struct value blob_if_any(struct prec_bytes bytes)
{
	return bytes.size ? value_blob(bytes.data, bytes.size) : value_null();
}

/*
 * Whether the database has its row. Without a build id, two builds can have one function of the
 * same place and size, whose code then is not known.
 */
static int is_stored(struct code_writer *writer, bool *ret, struct prec_error *err)
{
	struct conversion_output *output = writer->output;
	uint64_t *met = prec_map_insert(&output->code_hashes, writer->function_id);
	uint64_t hash = XXH3_64bits(writer->body.code.data, writer->body.code.size) | 1;
	int64_t found = 0;

	if (!met)
		return prec_fail_memory(err);
	if (*met)
		found = 1 + (*met != hash);
	else if (writer->function_id <= output->catalog.functions.stored_id &&
		 sql_find(output->db, &output->code_search,
			  "SELECT 1 + (code IS NOT ?2) FROM function_code WHERE function_id = ?1",
			  (struct value[]){ value_int(writer->function_id),
					    blob_if_any(writer->body.code) },
			  2, &found, err))
		return -1;
	*met = hash;
	*ret = found;
	return found < 2
		       ? 0
		       : sql_run(output->db, err,
				 "UPDATE function_code SET listed = 0, code = NULL WHERE function_id = %u;"
				 "DELETE FROM instruction_rows WHERE function_id = %u",
				 writer->function_id, writer->function_id);
}

static int write_function(struct code_writer *writer, const struct sampled_function *sampled,
			  struct prec_error *err)
{
	const struct sym_function *function =
		catalog_function(&writer->output->catalog, sampled->id);
	bool has_row;

	writer->function_id = sampled->id;
	if (sym_body(function, sampled->is_named, &writer->body, err))
		return -1;
	const char *arch = disassembly_arch(writer->body.machine);

	if (!writer->body.code.size || !arch)
		return 0;
	if (is_stored(writer, &has_row, err) || (!has_row && encode_notes(writer, err)))
		return -1;
	if (has_row)
		return 0;
	struct function_code code = { arch, function->address, writer->body.code,
				      prec_buf_bytes(&writer->lines),
				      prec_buf_bytes(&writer->targets) };
	bool is_listed = sampled->is_listed && !disassembly_check(arch, &(struct prec_error){ 0 });
	struct db_function_code row = {
		.function_id = value_int(sampled->id),
		.arch = value_string(arch),
		.listed = value_int(is_listed),
		.code = blob_if_any(code.bytes),
		.lines = blob_if_any(code.lines),
		.targets = blob_if_any(code.targets),
	};

	if (ROW_ADD(writer->output->db, &row, err))
		return -1;
	return is_listed ? disassemble(&code, write_instruction, writer, err) : 0;
}

int code_write(struct conversion *c, struct prec_error *err)
{
	if (c->instructions == INSTRUCTIONS_NONE)
		return 0;
	struct sampled_function *functions =
		calloc(c->output->catalog.function_capacity + 1, sizeof(*functions));
	struct code_writer writer = { .output = c->output };
	size_t count = 0;
	int result = functions && find_sampled(c, functions, &count) ? 0 : prec_fail_memory(err);

	if (count)
		spend_budget(c, functions, count);
	for (size_t i = 0; !result && i < count; i++)
		result = write_function(&writer, &functions[i], err);
	free(functions);
	free(writer.body.lines);
	free(writer.body.targets);
	prec_buf_free(&writer.lines);
	prec_buf_free(&writer.targets);
	prec_map_free(&writer.file_ids);
	return result;
}
