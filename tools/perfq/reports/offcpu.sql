-- offcpu: where threads wait. function is the innermost one outside the kernel, and caller the
-- first beyond it in another module: usually a library's entry, and the code that called it.
WITH
waits AS (
  SELECT o.stack_id, o.comm, o.preempted, count(*) AS count, sum(o.duration_ns) AS duration_ns,
         max(o.duration_ns) AS max_ns
  FROM off_cpu o
  WHERE {off_cpu}
  GROUP BY 1, 2, 3),
-- The kernel and its modules have their names in brackets.
user_frames AS (
  SELECT stack_id, depth, function_id, module
  FROM stack_frames
  WHERE module NOT LIKE '[%]' OR module IN ('[vdso]', '[jit]')),
located AS (
  SELECT w.*, (SELECT function_id FROM user_frames WHERE stack_id = w.stack_id
               ORDER BY depth LIMIT 1) AS function_id,
         (SELECT function_id FROM user_frames
          WHERE stack_id = w.stack_id
            AND module <> (SELECT module FROM user_frames WHERE stack_id = w.stack_id
                           ORDER BY depth LIMIT 1)
          ORDER BY depth LIMIT 1) AS caller_id
  FROM waits w),
places AS (
  SELECT comm, preempted, function_id, caller_id, sum(count) AS count,
         sum(duration_ns) AS duration_ns, max(max_ns) AS max_ns
  FROM located
  GROUP BY 1, 2, 3, 4)
SELECT p.comm, p.preempted, CASE WHEN p.preempted THEN 'preempted' ELSE 'blocked' END AS reason,
       {function_name} AS function,
       m.name AS module,
       (SELECT {function_name}
        FROM functions f JOIN modules m ON m.id = f.module_id WHERE f.id = p.caller_id) AS caller,
       p.count, p.duration_ns, p.max_ns,
       100.0 * p.duration_ns / sum(p.duration_ns) OVER () AS percent
FROM places p
LEFT JOIN functions f ON f.id = p.function_id
LEFT JOIN modules m ON m.id = f.module_id
ORDER BY p.duration_ns DESC
LIMIT {limit};
