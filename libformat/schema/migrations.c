/* What has changed in schema.sql from each version to the next, in order. */
#include "libformat/schema/migrate.h"
#include "libformat/schema/schema.h"

const int schema_version = SCHEMA_VERSION;

const struct migration_step migration_steps[] = {
	{ 0 },
};
