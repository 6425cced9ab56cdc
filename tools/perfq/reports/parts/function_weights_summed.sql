-- What function_weights_filtered.sql gives, from the tables that tree/sums.c made.
whole AS (SELECT * FROM {sums}_whole),
function_weights AS (SELECT * FROM {sums})
