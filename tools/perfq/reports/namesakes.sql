-- How many functions with samples a FUNC stands for, and the labels of the heaviest few.
WITH
{wanted},
sampled AS (
  SELECT l.label, sum(p.total_samples) AS samples
  FROM profile p JOIN labelled l ON l.id = p.function_id
  WHERE (SELECT count(*) FROM wanted) > 1
    AND p.event_id IN (SELECT e.id FROM events e WHERE {events})
  GROUP BY l.id)
SELECT (SELECT count(*) FROM sampled), group_concat('''' || label || '''', ', ')
FROM (SELECT label FROM sampled ORDER BY samples DESC, label LIMIT 5);
