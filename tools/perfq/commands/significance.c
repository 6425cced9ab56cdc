#include "tools/perfq/commands/significance.h"

#include <math.h>

#define SIGNIFICANCE_LEVEL 0.05
#define SAMPLING_DEVIATIONS 3
#define STEPS 4000

/* Welford's update. */
void spread_add(struct spread *spread, double figure, double samples)
{
	double from_old_mean = figure - spread->mean;

	spread->least = spread->runs > 0 ? fmin(spread->least, figure) : figure;
	spread->most = fmax(spread->most, figure);
	spread->runs++;
	spread->mean += from_old_mean / spread->runs;
	spread->squares += from_old_mean * (figure - spread->mean);
	spread->samples += samples;
}

/* Of cos(x) ^ power, from @start to a right angle. */
static double integral_from(double start, double power)
{
	double step = (M_PI_2 - start) / STEPS, sum = 0;

	for (int i = 0; i < STEPS; i++)
		sum += pow(cos(start + (i + 0.5) * step), power);
	return sum * step;
}

/* Put as sqrt(freedom) * tan(x), Student's t has a density like cos(x) ^ (freedom - 1). */
static double chance_above(double t, double freedom)
{
	return integral_from(atan(t / sqrt(freedom)), freedom - 1) / integral_from(0, freedom - 1) /
	       2;
}

/* Of one run. Runs that agree by luck are still known to no better than a sample. */
static double run_variance(const struct spread *spread)
{
	double sample = spread->samples > 0 ? spread->mean * spread->runs / spread->samples : 0;

	return fmax(spread->squares / (spread->runs - 1), sample * sample);
}

static double sampling_variance(const struct spread *spread)
{
	return spread->samples > 0 ? spread->mean * spread->mean / spread->samples : 0;
}

struct verdict spread_compare(const struct spread *before, const struct spread *after)
{
	double change = fabs(after->mean - before->mean);

	if (before->runs < 2 && after->runs < 2)
		return (struct verdict){
			.is_real = change > SAMPLING_DEVIATIONS * sqrt(sampling_variance(before) +
								       sampling_variance(after))
		};
	/* A single run is taken to vary as those of the other side do. */
	double a = run_variance(before->runs > 1 ? before : after) / before->runs;
	double b = run_variance(after->runs > 1 ? after : before) / after->runs;
	struct verdict verdict = { .test = "Student's t-test", .chance = change > 0 ? 0 : 0.5 };
	double freedom = before->runs + after->runs - 2;

	if (before->runs > 1 && after->runs > 1) {
		verdict.test = "Welch's t-test";
		freedom = (a + b) * (a + b) /
			  (a * a / (before->runs - 1) + b * b / (after->runs - 1));
	}
	if (a + b > 0)
		verdict.chance = chance_above(change / sqrt(a + b), freedom);
	verdict.is_real = verdict.chance < SIGNIFICANCE_LEVEL;
	return verdict;
}
