-- timeline: activity over time, with the hottest function of each interval. Times count from the
-- start of each run: the files of a rotation follow one another, and separate runs are laid over
-- each other. A run goes by the id of its first recording.
WITH RECURSIVE
{slot_step},
{slots},
run_ends AS (
  SELECT l.ns / (SELECT ns FROM step) AS slot
  FROM run_lengths l
  WHERE l.run IN (SELECT run FROM run_slots)),
slot_functions AS (
  SELECT slot, function_id, sum(samples) AS samples, sum(period) AS period
  FROM run_slots
  GROUP BY 1, 2),
-- Beside a lone max(), SQLite takes function_id from the row that has it.
slot_weights AS (
  SELECT slot, function_id, max(period) AS self_period, sum(samples) AS samples,
         sum(period) AS period
  FROM slot_functions
  GROUP BY slot),
-- Idle intervals get a row too, up to a million of them.
slots (slot) AS (
  SELECT min(slot) FROM slot_weights
  UNION ALL
  SELECT slot + 1 FROM slots WHERE slot < (SELECT max(slot) FROM slot_weights)
  LIMIT 1000000),
-- Where there are several runs, how many last until the interval. The CPU's use is their mean.
all_slots AS (
  SELECT slot, CASE WHEN (SELECT count(*) FROM run_ends) > 1
                    THEN (SELECT count(*) FROM run_ends e WHERE e.slot >= a.slot) END AS runs
  FROM (SELECT slot FROM slots WHERE slot IS NOT NULL UNION SELECT slot FROM slot_weights) a)
SELECT {event} AS event, a.slot * step.ns AS offset_ns, step.ns AS interval_ns,
       coalesce(w.samples, 0) AS samples, coalesce(w.period, 0) AS period,
       -- Only the two clocks' periods are nanoseconds.
       CASE WHEN (SELECT e.type = 1 AND e.config IN (0, 1) FROM events e WHERE {events})
                 AND NOT {is_wall}
            THEN 100.0 * coalesce(w.period, 0) / step.ns / coalesce(a.runs, 1) END AS cpu_percent,
       {function_label} AS function,
       m.name AS module, 100.0 * w.self_period / w.period AS self_percent,
       sum(w.samples) OVER () AS event_samples, sum(w.period) OVER () AS event_period, a.runs
FROM step CROSS JOIN all_slots a
LEFT JOIN slot_weights w ON w.slot = a.slot
LEFT JOIN functions f ON f.id = w.function_id
LEFT JOIN modules m ON m.id = f.module_id
ORDER BY a.slot
LIMIT {limit};
