/* What to type in place of a command or an option of perf. */
#pragma once

#include "tools/perfq/error.h"

/* Fail, with the equivalent, if @word is one of perf's; "--sort=dso" counts as "--sort". */
int habits_refuse(const char *word, struct error *err);
