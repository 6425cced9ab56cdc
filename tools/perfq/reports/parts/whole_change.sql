changes AS (
{changes}),
-- All functions together, with the same test for noise.
whole_change AS (
  SELECT was, now, 100 * (now - was) / was AS percent,
         (now - was) * (now - was) <=
           9 * (was * was / max(samples_before, 1) + now * now / max(samples_after, 1)) AS noise
  FROM (SELECT total(before_self_period) AS was, total(before_self_samples) AS samples_before,
               total(after_self_period) AS now, total(after_self_samples) AS samples_after
        FROM changes))
