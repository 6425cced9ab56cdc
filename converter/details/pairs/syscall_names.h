/* The names of system calls and of their errors, whichever machine converts. */
#pragma once

#include "converter/details/context/context.h"

/* NULL if @arch has no such call, or is not one that the table covers. */
const char *syscall_name(enum detail_arch arch, int64_t number);

/* The errno that @result stands for; NULL if it is not an error, or has no name. */
const char *syscall_error_name(enum detail_arch arch, int64_t result);
