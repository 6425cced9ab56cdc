-- The same records where waits are weighed. All have one event, so that readers add them up.
WITH
  {wait_weights}
SELECT s.comm, ifnull(s.pid, -1), ifnull(s.tid, -1), s.cpu, s.time_ns, {sample_weight}, {event},
       s.stack_id, NULL, NULL
FROM {db}samples s
WHERE {samples}
UNION ALL
SELECT o.comm, ifnull(o.pid, -1), o.tid, o.cpu, o.start_ns, o.duration_ns, {event}, o.stack_id,
       w.first_depth, o.preempted
FROM {db}off_cpu o CROSS JOIN wait_weights w
WHERE w.stack_id IS o.stack_id AND w.preempted = o.preempted AND {off_cpu}
ORDER BY 5;
