-- offcpu: where threads wait. function is the innermost one outside the kernel. caller is the
-- nearest beyond it that is the program's own, or its direct caller if none is. With a gap
-- between the two, caller is [gap], and that function is beyond_gap.
WITH
waits AS (
  SELECT o.stack_id, o.comm, o.preempted, count(*) AS count, sum(o.duration_ns) AS duration_ns,
         max(o.duration_ns) AS max_ns
  FROM off_cpu o
  WHERE {off_cpu}
  GROUP BY 1, 2, 3),
-- What is not the program's own: the system's libraries, and the parts of a language's library
-- that are compiled into the program, known by their source file or by a reserved name.
system_functions AS (
  SELECT f.id
  FROM functions f JOIN modules m ON m.id = f.module_id
  WHERE m.path GLOB '/lib*.so*' OR m.path GLOB '/usr/lib*.so*' OR
    {is_runtime}),
user_frames AS (
  SELECT k.stack_id, k.depth, k.function_id
  FROM stack_frames k CROSS JOIN functions f ON f.id = k.function_id
  CROSS JOIN modules m ON m.id = f.module_id
  WHERE m.kind IS NOT 'kernel'),
-- The LIMIT makes SQLite work these depths out once.
located AS (
  SELECT w.*, (SELECT min(depth) FROM user_frames WHERE stack_id = w.stack_id) AS own_depth,
         (SELECT depth
          FROM (SELECT depth, function_id FROM user_frames WHERE stack_id = w.stack_id
                ORDER BY depth LIMIT -1 OFFSET 1)
          ORDER BY function_id IN system_functions, depth LIMIT 1) AS caller_depth
  FROM waits w LIMIT -1),
places AS (
  SELECT comm, preempted,
         (SELECT function_id FROM stack_frames
          WHERE stack_id = l.stack_id AND depth = own_depth) AS function_id,
         (SELECT function_id FROM stack_frames
          WHERE stack_id = l.stack_id AND depth = caller_depth) AS caller_id,
         EXISTS (SELECT 1 FROM stack_frames
                 WHERE stack_id = l.stack_id AND gap AND depth >= own_depth
                   AND depth < coalesce(caller_depth, own_depth + 1)) AS gap,
         sum(count) AS count, sum(duration_ns) AS duration_ns, max(max_ns) AS max_ns
  FROM located l
  GROUP BY 1, 2, 3, 4, 5),
named AS (
  SELECT p.*, {function_label} AS caller
  FROM places p
  LEFT JOIN functions f ON f.id = p.caller_id
  LEFT JOIN modules m ON m.id = f.module_id)
SELECT p.comm, p.preempted, CASE WHEN p.preempted THEN 'preempted' ELSE 'blocked' END AS reason,
       {function_label} AS function,
       m.name AS module,
       CASE WHEN p.gap THEN '[gap]' ELSE p.caller END AS caller,
       p.count, p.duration_ns, p.max_ns,
       100.0 * p.duration_ns / sum(p.duration_ns) OVER () AS percent,
       CASE WHEN p.gap THEN p.caller END AS beyond_gap
FROM named p
LEFT JOIN functions f ON f.id = p.function_id
LEFT JOIN modules m ON m.id = f.module_id
ORDER BY p.duration_ns DESC
LIMIT {limit};
