-- The slowest spans. One without a duration goes by how long it is known to have lasted.
SELECT p.id, p.name, p.status, p.recording_id, p.pid, p.tid, p.comm, p.start_ns,
       p.start_ns - (SELECT start_ns FROM recordings WHERE id = {span_run}) AS offset_ns,
       1000000 AS step_ns, p.duration_ns, p.at_least_ns, p.on_cpu_ns, p.off_cpu_ns, p.result,
       p.arg1, p.arg2, p.arg3, p.arg4, p.arg5, p.arg6,
       (SELECT group_concat(CASE WHEN value > 0xffffffffff THEN printf('0x%x', value)
                                 ELSE ifnull(value, '?') END, ', ')
        FROM json_each(json_array(p.arg1, p.arg2, p.arg3, p.arg4, p.arg5, p.arg6))
        WHERE key < CASE WHEN p.arg6 NOT NULL THEN 6 WHEN p.arg5 NOT NULL THEN 5
                         WHEN p.arg4 NOT NULL THEN 4 WHEN p.arg3 NOT NULL THEN 3
                         WHEN p.arg2 NOT NULL THEN 2 ELSE p.arg1 NOT NULL END) AS arguments,
       nullif(p.status, 'complete') AS ending
FROM (SELECT * FROM spans p
      WHERE {spans} AND p.start_ns NOT NULL
      ORDER BY ifnull(p.duration_ns, p.at_least_ns) DESC, p.id LIMIT {limit}) p
ORDER BY ifnull(p.duration_ns, p.at_least_ns) DESC, p.id;
