-- The notice that a FUNC stands for several functions with samples, with the heaviest few labels.
WITH
{wanted},
sampled AS (
  SELECT l.label, sum(p.total_samples) AS samples
  FROM profile p JOIN labelled l ON l.id = p.function_id
  WHERE (SELECT count(*) FROM wanted) > 1
    AND p.event_id IN (SELECT e.id FROM events e WHERE {events})
  GROUP BY l.id)
SELECT CASE WHEN count(*) > 1 THEN (SELECT count(*) FROM sampled) ||
       ' functions match; name one to pick it: ' || group_concat('''' || label || '''', ', ') END
FROM (SELECT label FROM sampled ORDER BY samples DESC, label LIMIT 5);
