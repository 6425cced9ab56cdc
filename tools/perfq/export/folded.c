/*
 * Folded stacks: a line for each stack, "outer;inner WEIGHT". The format has no quoting, so a
 * byte that a reader would take for structure is written \xNN, as the database writes odd bytes.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/export/formats.h"
#include "tools/perfq/text/text.h"

/* Readers trim a line, and take one that ends in two numbers for a diff. */
static bool is_significant_space(const char *name, const char *at)
{
	return *at == ' ' && (at == name || !at[1 + strspn(at + 1, "0123456789.")]);
}

static void write_name(FILE *file, const char *name, enum frame_kind kind)
{
	if (kind != KIND_GAP && strcmp(name, GAP_NAME) == 0)
		fprintf(file, "\\x%02x", *name++);
	for (const char *at = name; *at;) {
		size_t plain = strcspn(at, "; ");

		text_write(file, at, plain);
		at += plain;
		if (*at == ';' || is_significant_space(name, at))
			fprintf(file, "\\x%02x", *at++);
		else if (*at)
			putc(*at++, file);
	}
}

static void write_line(FILE *file, const struct profile *profile, const uint32_t *stack,
		       uint32_t depth, uint64_t weight)
{
	for (uint32_t i = 0; i < depth; i++) {
		const struct profile_frame *frame = node_frame(profile, stack[i]);

		if (i)
			putc_unlocked(';', file);
		write_name(file, profile_text(profile, frame->name), frame->kind);
	}
	fprintf(file, " %" PRIu64 "\n", weight);
}

int folded_write(FILE *file, struct profile *profile, struct prec_error *err)
{
	struct sample_weight *weights = profile_weigh(profile, &profile->series[0]);
	uint32_t *stack = calloc(profile->tree.max_depth, sizeof(*stack));
	int status = weights && stack ? 0 : prec_fail_memory(err);

	for (uint32_t node = 0; status == 0 && node < profile->tree.count; node++) {
		if (weights[node].period)
			write_line(file, profile, stack, tree_path(&profile->tree, node, stack),
				   weights[node].period);
	}
	free(stack);
	free(weights);
	return status;
}
