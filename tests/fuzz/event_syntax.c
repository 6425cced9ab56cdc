/*
 * rec's command line as far as the plan, and so the event syntax, on a made-up machine.
 * Input: one argument on each line.
 */
#include "recorder/options/options.h"
#include "recorder/plan/plan.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

enum {
	MAX_WORDS = 32
};

static void make_plan(const struct rec_options *options)
{
	struct prec_error err = { 0 };
	struct event_plan plan;

	if (plan_init(&plan, options, &err)) {
		REQUIRE(*err.cause);
	} else {
		const struct event *events = plan.events.items;
		struct prec_buf json = { 0 };

		for (size_t i = 0; i < plan.events.count; i++)
			REQUIRE(events[i].leader == i ||
				(i && events[i].leader == events[i - 1].leader));
		plan_put_json(&plan, &(struct pid_set){ 0 }, &json);
		REQUIRE(json.size && !json.failed);
		prec_buf_free(&json);
	}
	plan_deinit(&plan);
}

/* The file of a uprobe or of an address filter is opened, and so it must be one of the seeds. */
static bool leaves_the_seeds(const char *text)
{
	for (const char *at = text; (at = strchr(at, '@'));) {
		at += 1 + strspn(at + 1, " \t\r");
		if (*at == '/')
			return true;
	}
	return strstr(text, "probe:/") || strstr(text, "..");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *rest = text;
	char *words[MAX_WORDS + 1] = { "rec" };
	struct prec_error err = { 0 };
	struct rec_options options;
	int count = 1;

	if (leaves_the_seeds(text)) {
		free(text);
		return 0;
	}
	while (rest && count < MAX_WORDS)
		words[count++] = strsep(&rest, "\n");
	if (options_parse(&options, count, words, &err)) {
		REQUIRE(*err.cause);
	} else if (!options.line.help && !options.line.version && !options.list) {
		options.sysfs = size & 1 ? "laptop" : "server";
		make_plan(&options);
	}
	options_deinit(&options);
	free(text);
	return 0;
}
