# Lists the tables and columns of schema.sql for the C preprocessor; see schema.h.
1i\
#define SCHEMA_TABLES(TABLE, COLUMN) \\
/^CREATE TABLE /,/^)/{
	s/^CREATE TABLE \([a-z0-9_]*\) (.*/TABLE(\1, \\/p
	s/^    \([a-z][a-z0-9_]*\) .*/\tCOLUMN(\1) \\/p
	s/^).*/) \\/p
}
$a\
/* End. */
