-- The records of the perf-script export. The index on time gives their order.
SELECT s.comm, ifnull(s.pid, -1), ifnull(s.tid, -1), s.cpu, s.time_ns, {sample_weight},
       (SELECT name FROM {db}events WHERE id = s.event_id), s.stack_id, NULL, NULL
FROM {db}samples s
WHERE {samples}
ORDER BY s.time_ns, s.id;
