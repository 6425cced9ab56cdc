/* The commands that record before they answer. */
#pragma once

#include "libformat/cli/message.h"

bool front_has_command(int argc, char **argv);

/* Gives the exit status. */
int front_main(int argc, char **argv);
