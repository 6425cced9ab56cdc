-- The spans, system calls and waits of each thread, outer ones first. The columns from status on
-- are the args. One whose end is not known is an instant, as is a call only seen to return.
WITH RECURSIVE
  {wait_weights},
chosen_spans (id) AS (
  SELECT p.id FROM {db}spans p WHERE {has_spans} AND {spans}
  UNION
  SELECT c.id FROM chosen_spans CROSS JOIN {db}spans c ON c.parent_id = chosen_spans.id
  WHERE {by_span}),
intervals AS (
  SELECT 0 AS rank, p.id, p.recording_id, p.pid, p.tid, p.thread_id, p.start_ns,
         ifnull(p.duration_ns, p.at_least_ns) AS duration_ns, p.name, NULL AS stack_id,
         NULL AS first_depth, NULL AS preempted, p.status, NULL AS cpu, p.result, NULL AS error,
         NULL AS path, NULL AS lock, p.on_cpu_ns, p.off_cpu_ns, p.arg1, p.arg2, p.arg3, p.arg4,
         p.arg5, p.arg6
  FROM chosen_spans CROSS JOIN {db}spans p ON p.id = chosen_spans.id
  UNION ALL
  SELECT 1, y.sample_id, y.recording_id, y.pid, y.tid, y.thread_id,
         ifnull(y.start_ns, (SELECT time_ns FROM {db}samples WHERE id = y.exit_sample_id)),
         y.duration_ns, coalesce(y.name, 'syscall_' || y.number), y.stack_id, NULL, NULL,
         CASE WHEN y.start_ns IS NULL THEN 'unstarted'
              WHEN y.duration_ns IS NULL THEN 'unfinished' ELSE 'complete' END,
         NULL, y.result, y.error, y.path, l.name, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
  FROM {db}syscalls y LEFT JOIN {db}lock_waits l ON l.sample_id = y.sample_id
  WHERE {has_calls} AND {syscalls}
  UNION ALL
  SELECT 2, NULL, o.recording_id, o.pid, o.tid, o.thread_id, o.start_ns, o.duration_ns,
         CASE WHEN o.preempted THEN 'preempted' ELSE 'blocked' END, o.stack_id, w.first_depth,
         o.preempted, o.status, o.cpu, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
         NULL, NULL
  FROM {db}off_cpu o CROSS JOIN wait_weights w
  WHERE w.stack_id IS o.stack_id AND w.preempted = o.preempted AND {off_cpu})
SELECT run, ifnull(pid, -1), ifnull(tid, -1), -1, thread_id, max(since_ns, 0),
       max(since_ns + max(duration_ns, 0), 0),
       CASE rank WHEN 0 THEN 'span' WHEN 1 THEN 'syscall' ELSE 'wait' END, name, stack_id,
       first_depth, preempted,
       status, cpu, result, error, path, lock, on_cpu_ns, off_cpu_ns, arg1, arg2, arg3, arg4, arg5,
       arg6
FROM (SELECT *, {span_run} AS run,
             start_ns - ifnull((SELECT start_ns FROM {db}recordings WHERE id = {span_run}), 0)
               AS since_ns
      FROM intervals p WHERE start_ns NOT NULL)
ORDER BY 1, 2, 3, 6, 7 DESC, rank, id;
