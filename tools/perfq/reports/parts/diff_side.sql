WITH
{function_weights},
-- A compiler names a copy or a part of a function after it, with one of these behind.
clone_marks (mark) AS (
  VALUES ('.constprop.'), ('.isra.'), ('.part.'), ('.cold.'), ('.lto_priv.'), ('.localalias.'),
         ('.llvm.'), ('.specialized.'), ('.__uniq.'), (' [clone ')),
named AS (
  SELECT w.*, {function_name} AS name, f.linkage_name, m.name AS module,
         m.kind IS 'interpreted' AS is_interpreted,
         CASE m.kind WHEN 'interpreted' THEN f.file END AS file,
         CASE m.kind WHEN 'interpreted' THEN f.address END AS line
  FROM function_weights w
  LEFT JOIN {db}functions f ON f.id = w.function_id
  LEFT JOIN {db}modules m ON m.id = f.module_id),
folded AS (
  SELECT *, coalesce((SELECT substr(name, 1, min(instr(name || '.', mark)) - 1) FROM clone_marks
                      WHERE instr(name || '.', mark) > 1 AND NOT is_interpreted), name) AS function,
         coalesce((SELECT substr(linkage_name, 1, min(instr(linkage_name || '.', mark)) - 1)
                   FROM clone_marks WHERE instr(linkage_name || '.', mark) > 1),
                  linkage_name) AS original
  FROM named LIMIT -1),
-- The total of a clone that another calls is in that one's already.
nested AS (
  SELECT c.callee_id
  FROM {db}calls c
  CROSS JOIN folded a ON a.function_id = c.caller_id
  CROSS JOIN folded b ON b.function_id = c.callee_id
  WHERE a.function = b.function AND a.original = b.original AND a.linkage_name <> b.linkage_name
    AND c.event_id IN (SELECT e.id FROM {db}events e WHERE {events})),
families AS (
  SELECT function, original, module, file, line, sum(self_samples) AS self_samples,
         sum(self_period) AS self_period,
         max(sum(total_samples * (ifnull(function_id, 0) NOT IN nested)), max(total_samples),
             sum(self_samples)) AS total_samples,
         max(sum(total_period * (ifnull(function_id, 0) NOT IN nested)), max(total_period),
             sum(self_period)) AS total_period,
         total(self_blocked_ns) + total(self_preempted_ns) AS self_waited,
         max(ifnull(total_blocked_ns, 0) + ifnull(total_preempted_ns, 0)) AS total_waited
  FROM folded GROUP BY 1, 2, 3, 4, 5)
-- A period is the mean of the runs. One that is made of n samples has a variance of period^2 / n.
-- Waits are not sampled, and have none.
SELECT function, original AS linkage_name, module, file, line, self_samples, total_samples,
       self_period / {runs} AS self_period, total_period / {runs} AS total_period,
       (self_period - self_waited) / {runs} AS self_sampled,
       (total_period - total_waited) / {runs} AS total_sampled
FROM families
