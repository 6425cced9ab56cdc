-- What branches.sql gives, from the tables that tree/sums.c made.
whole AS (SELECT * FROM {sums}_whole),
branches AS (SELECT * FROM {sums})
