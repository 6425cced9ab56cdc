/* `perfq export`: loads one event in the shape that a format needs, and writes it. */
#include "tools/perfq/export/export.h"

#include <string.h>
#include <unistd.h>

#include "libformat/cli/output.h"
#include "tools/perfq/export/formats.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/text/text.h"

#define FORMAT_NAMES "folded, pprof, speedscope or firefox"

static const struct export_format {
	const char *name;
	struct profile_shape shape;
	bool binary;
	int (*write)(FILE *file, struct profile *profile, struct prec_error *err);
} formats[] = {
	{ .name = "folded", .shape = { .match = MATCH_NAME }, .write = folded_write },
	{ .name = "pprof", .shape = { .match = MATCH_LINE }, .binary = true, .write = pprof_write },
	{ .name = "speedscope",
	  .shape = { .match = MATCH_FUNCTION, .tick_ns = 1 },
	  .write = speedscope_write },
	{ .name = "firefox",
	  .shape = { .match = MATCH_FUNCTION, .tick_ns = 1 },
	  .write = firefox_write },
};

void export_json_text(FILE *file, const struct profile *profile, uint32_t text)
{
	const char *string = profile_text(profile, text);

	json_write_string(file, string, strlen(string));
}

static int find_format(const char *name, const struct export_format **ret, struct prec_error *err)
{
	if (!name)
		return refuse(err, "export needs --to " FORMAT_NAMES);
	for (size_t i = 0; i < PREC_COUNT_OF(formats); i++) {
		if (!strcmp(name, formats[i].name)) {
			*ret = &formats[i];
			return 0;
		}
	}
	return refuse(err, "cannot export to '%s': --to takes " FORMAT_NAMES, name);
}

static int load(struct profile *profile, struct scope *scope, const struct perfq_options *options,
		struct prec_error *err)
{
	if (scope_open(scope, options, err) < 0 ||
	    scope_choose_event(scope, options->filters.event, err) < 0 ||
	    fold_stacks(scope, NULL, err) < 0 || profile_load(profile, scope, err) < 0 ||
	    profile_need_samples(profile, scope, err) < 0)
		return -1;
	profile_say_notes(profile, 1);
	return profile_finish(profile, err);
}

static int save(struct profile *profile, const struct export_format *format, const char *path,
		struct prec_error *err)
{
	struct output output;
	int status;

	if (output_open(&output, path, OUTPUT_STDIO, err) < 0)
		return -1;
	if (format->binary && isatty(output.fd))
		status = refuse(err, "%s is binary: name a file with -o", format->name);
	else
		status = format->write(output.file, profile, err);
	if (status == 0)
		status = output_commit(&output, err);
	output_close(&output);
	return status;
}

int export_run(const struct perfq_options *options, struct prec_error *err)
{
	const struct export_format *format;
	struct scope scope = { 0 };
	struct profile profile;
	int status = 0;

	if (find_format(options->to, &format, err) < 0)
		return -1;
	output_keep_notes_out(options->output);
	if (profile_init(&profile, &format->shape, err) < 0 ||
	    load(&profile, &scope, options, err) < 0 ||
	    save(&profile, format, options->output, err) < 0)
		status = -1;
	profile_free(&profile);
	scope_close(&scope);
	return status;
}
