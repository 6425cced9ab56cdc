/* `perfq export`: loads one event in the shape that a format needs, or has the format stream it. */
#include "tools/perfq/export/export.h"

#include <string.h>
#include <unistd.h>

#include "libformat/cli/output.h"
#include "tools/perfq/export/formats.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/query/notices.h"
#include "tools/perfq/text/text.h"
#include "tools/perfq/tree/broken.h"

#define FORMAT_NAMES "folded, pprof, speedscope, firefox, perf-script or chrome"

static const struct export_format {
	const char *name;
	struct profile_shape shape;
	bool binary;
	bool is_timeline; /* Its widths are times, and not weights. */
	/* One of these two. */
	int (*write)(FILE *file, struct profile *profile, struct prec_error *err);
	int (*stream)(FILE *file, const struct scope *scope, struct prec_error *err);
} formats[] = {
	{ .name = "folded", .shape = { .match = MATCH_NAME }, .write = folded_write },
	{ .name = "pprof", .shape = { .match = MATCH_LINE }, .binary = true, .write = pprof_write },
	{ .name = "speedscope",
	  .shape = { .match = MATCH_FUNCTION, .tick_ns = 1 },
	  .write = speedscope_write },
	{ .name = "firefox",
	  .shape = { .match = MATCH_FUNCTION, .tick_ns = 1 },
	  .write = firefox_write },
	{ .name = "perf-script", .stream = script_stream },
	{ .name = "chrome", .is_timeline = true, .stream = chrome_stream },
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

static int open_scope(struct scope *scope, const struct perfq_options *options,
		      struct prec_error *err)
{
	if (scope_open(scope, options, err) < 0 ||
	    scope_choose_event(scope, options->filters.event, err) < 0)
		return -1;
	return fold_stacks(scope, NULL, err);
}

static int load(struct profile *profile, const struct export_format *format,
		const struct scope *scope, struct prec_error *err)
{
	if (profile_init(profile, &format->shape, err) < 0 ||
	    profile_load(profile, scope, err) < 0 || profile_need_samples(profile, scope, err) < 0)
		return -1;
	profile_say_notes(profile, 1);
	return profile_finish(profile, err);
}

/* What loading a profile would have said. */
static int say_notes(const struct scope *scope, struct prec_error *err)
{
	char *note;

	if (notice_waits(scope, err) < 0 || broken_stacks_describe(scope, &note, err) < 0)
		return -1;
	if (note)
		say("%s", note);
	sqlite3_free(note);
	return 0;
}

static int save(struct profile *profile, const struct scope *scope,
		const struct export_format *format, const char *path, struct prec_error *err)
{
	struct output output;
	int status;

	if (output_open(&output, path, OUTPUT_STDIO, err) < 0)
		return -1;
	if (format->binary && isatty(output.fd))
		status = refuse(err, "%s is binary: name a file with -o", format->name);
	else if (format->stream)
		status = format->stream(output.file, scope, err);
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
	struct profile profile = { 0 };
	int status = 0;

	if (find_format(options->to, &format, err) < 0)
		return -1;
	if (format->is_timeline && options->filters.latency)
		return refuse(err, "%s shows each thread's own time: leave out --latency",
			      format->name);
	output_keep_notes_out(options->output);
	if (open_scope(&scope, options, err) < 0 ||
	    (format->stream ? say_notes(&scope, err) : load(&profile, format, &scope, err)) < 0 ||
	    save(&profile, &scope, format, options->output, err) < 0)
		status = -1;
	profile_free(&profile);
	scope_close(&scope);
	return status;
}
