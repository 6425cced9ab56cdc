-- locks: the time waited for each futex, by the stack that waited and the stack that let it go on.
-- A stack is the names of its functions outside the kernel, from the outermost.
WITH
waits AS (
  SELECT l.recording_id, l.pid, l.address, l.name, l.kind, l.stack_id, l.waker_stack_id,
         count(*) AS count, sum(l.duration_ns) AS duration_ns, max(l.duration_ns) AS max_ns,
         sum(l.status = 'unfinished') AS unfinished
  FROM lock_waits l
  WHERE {locks} AND l.contended IS NOT {idle}
  GROUP BY 1, 2, 3, 4, 5, 6, 7),
texts AS (
  SELECT t.id,
         (SELECT group_concat(name, ';')
          FROM (SELECT CASE WHEN k.gap THEN '[gap];' ELSE '' END || {function_label} AS name
                FROM stack_frames k JOIN functions f ON f.id = k.function_id
                JOIN modules m ON m.id = f.module_id
                WHERE k.stack_id = t.id AND m.kind IS NOT 'kernel'
                ORDER BY k.depth DESC LIMIT -1)) AS text
  FROM (SELECT stack_id AS id FROM waits UNION SELECT waker_stack_id FROM waits) t LIMIT -1)
SELECT w.name, ifnull(w.name, printf('0x%x', w.address)) AS lock, w.kind, w.recording_id, w.pid,
       w.address, sum(w.count) AS count, sum(w.duration_ns) AS duration_ns, max(w.max_ns) AS max_ns,
       100.0 * sum(w.duration_ns) / sum(sum(w.duration_ns)) OVER () AS percent,
       nullif(sum(w.unfinished), 0) AS unfinished, waiter.text AS stack, waker.text AS waker_stack
FROM waits w
LEFT JOIN texts waiter ON waiter.id = w.stack_id
LEFT JOIN texts waker ON waker.id = w.waker_stack_id
GROUP BY w.recording_id, w.pid, w.address, w.name, w.kind, waiter.text, waker.text
ORDER BY sum(w.duration_ns) DESC
LIMIT {limit};
