-- The chosen waits, added up by stack. Beside samples, they do not count as any.
waits AS (
  SELECT o.stack_id, o.preempted, count(*) * (NOT {is_wall}) AS samples, sum(o.duration_ns) AS period
  FROM {db}off_cpu o
  WHERE {off_cpu}
  GROUP BY 1, 2),
wait_frames AS (
  SELECT k.stack_id, k.depth, f.name, m.kind IS 'kernel' AS in_kernel,
         {is_runtime} IS TRUE AS in_runtime
  FROM {db}stack_frames k JOIN {db}functions f ON f.id = k.function_id
  JOIN {db}modules m ON m.id = f.module_id
  WHERE k.stack_id IN (SELECT stack_id FROM waits)),
wait_depths AS (
  SELECT stack_id, max(depth) AS last, min(CASE WHEN NOT in_kernel THEN depth END) AS user,
         min(CASE WHEN NOT in_kernel AND name NOT NULL THEN depth END) AS named,
         min(CASE WHEN NOT (in_kernel OR in_runtime) THEN depth END) AS program,
         max(CASE WHEN in_kernel AND (name GLOB 'schedule*' OR name GLOB '*_schedule*'
                                      OR name GLOB '*cond_resched*') THEN depth + 1 ELSE 0 END) AS sleeper
  FROM wait_frames
  GROUP BY stack_id),
-- A stack counts from first_depth on, which leaves the scheduler out, and all the kernel for a
-- thread that was preempted. The self time is that of own_depth: the code that waited, beyond the
-- kernel and the language's own library.
wait_weights AS (
  SELECT *, (SELECT function_id FROM {db}stack_frames k
             WHERE k.stack_id = w.stack_id AND k.depth = w.own_depth) AS function_id
  FROM (SELECT w.*, coalesce(CASE WHEN preempted THEN user END, min(sleeper, last), 0) AS first_depth,
               coalesce(CASE WHEN preempted THEN user END, program, named, user, min(sleeper, last),
                        0) AS own_depth
        FROM waits w LEFT JOIN wait_depths USING (stack_id)) w
  LIMIT -1)
