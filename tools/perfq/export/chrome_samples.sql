-- The samples of each thread in time order, each with the CPU time that it stands for, if any.
SELECT {sample_run}, ifnull(s.pid, -1), ifnull(s.tid, -1),
       CASE WHEN s.tid > 0 THEN -1 ELSE ifnull(s.cpu, -1) END, s.thread_id,
       max(ifnull(s.time_ns - ifnull({sample_start}, 0), 0), 0),
       s.period * (SELECT ifnull(ns_per_period, {is_clock}) FROM {db}events WHERE id = s.event_id),
       {sample_weight}, s.stack_id
FROM {db}samples s
WHERE {samples}
ORDER BY 1, 2, 3, 4, 6, s.id;
