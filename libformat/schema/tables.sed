# Gives the C preprocessor the two numbers, the tables and the columns of schema.sql.
s/^PRAGMA application_id = \([0-9]*\);.*/#define SCHEMA_APPLICATION_ID \1/p
s/^PRAGMA user_version = \([0-9]*\);.*/#define SCHEMA_VERSION \1\n#define SCHEMA_TABLES(TABLE, COLUMN) \\/p
/^CREATE TABLE /,/^)/{
	s/^CREATE TABLE \([a-z0-9_]*\) (.*/TABLE(\1, \\/p
	s/^    \([a-z][a-z0-9_]*\) .*/\tCOLUMN(\1) \\/p
	s/^).*/) \\/p
}
$a/* End. */
