-- What function_weights_filtered.sql gives, from the tables that rollup.c made.
whole AS (SELECT * FROM {rollup}_whole),
function_weights AS (SELECT * FROM {rollup})
