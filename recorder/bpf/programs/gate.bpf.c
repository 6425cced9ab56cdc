/*
 * An event gets its program before its tasks fork, or never. This one costs next to nothing to load
 * and to run, and hands on to the walker once there is one. Returning 0 would suppress the sample.
 */
#include "recorder/bpf/programs/kernel.h"

MAP(walker, MAP_OF_PROGRAMS, uint32_t, 1);

PROGRAM(gate)
{
	hand_on(context, &walker, 0);
	return 1;
}
