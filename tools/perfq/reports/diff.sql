-- diff: what changed between two profiles, the largest change first. A change's percentage is of
-- the whole period before, or of a slower call's.
WITH changes AS (
{changes})
SELECT {event} AS event, *, {by}_noise AS noise,
       CASE WHEN count(*) OVER (PARTITION BY function, module) > 1 THEN linkage_name END AS overload
FROM changes
ORDER BY abs({by}_change) DESC, abs(total_change) DESC, abs(self_change) DESC, function
LIMIT {limit};
