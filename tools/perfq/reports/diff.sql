-- diff: what changed between two profiles, the largest change first. A change's percentage is of
-- the whole period before, or of a slower call's.
WITH changes AS (
{changes})
SELECT {event} AS event, *, {by}_noise AS noise,
       CASE WHEN count(*) OVER (PARTITION BY function, module) > 1 AND file IS NULL THEN linkage_name
       END AS overload,
       CASE WHEN file NOT NULL AND function IN (SELECT function FROM changes WHERE file NOT NULL
                                                GROUP BY 1 HAVING count(*) > 1)
            THEN file || CASE WHEN function || ' ' || file IN (
                                     SELECT function || ' ' || file FROM changes
                                     GROUP BY 1 HAVING count(*) > 1)
                              THEN ifnull(':' || line, '') ELSE '' END END AS defined_at
FROM changes
ORDER BY abs({by}_change) DESC, abs(total_change) DESC, abs(self_change) DESC, function
LIMIT {limit};
