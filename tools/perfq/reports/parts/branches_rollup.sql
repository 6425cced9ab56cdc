-- What branches.sql gives, from the tables that rollup.c made.
whole AS (SELECT * FROM {rollup}_whole),
branches AS (SELECT * FROM {rollup})
