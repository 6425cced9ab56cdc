-- --only and --hide. These temporary tables take the place of the database's own, and hold the same
-- stacks under the same ids, with only the kept frames. The last row of each is for [hidden], which
-- stands for a stack that has none.
CREATE TEMP TABLE {kept}modules (id INTEGER PRIMARY KEY, name, path, build_id, symbol_status, kind);
INSERT INTO {kept}modules
SELECT id, name, path, build_id, symbol_status, kind FROM {db}modules m WHERE {kept_modules}
UNION ALL
SELECT ifnull(max(id), 0) + 1, '[hidden]', NULL, NULL, NULL, NULL FROM {db}modules;

CREATE TEMP TABLE {kept}functions (
  id INTEGER PRIMARY KEY, module_id INTEGER, name TEXT, linkage_name TEXT, address INTEGER,
  file TEXT);
INSERT INTO {kept}functions
SELECT id, module_id, name, linkage_name, address, file FROM {db}functions
WHERE ifnull(module_id IN (SELECT id FROM {kept}modules), {keeps_unknown})
UNION ALL
SELECT ifnull(max(id), 0) + 1, (SELECT max(id) FROM {kept}modules), '[hidden]', NULL, NULL, NULL
FROM {db}functions;

CREATE TEMP TABLE {kept}frames (
  id INTEGER PRIMARY KEY, function_id INTEGER, module, address, file, line);
INSERT INTO {kept}frames
SELECT id, function_id, module, address, file, line FROM {db}frames
WHERE ifnull(function_id IN (SELECT id FROM {kept}functions), {keeps_unknown});

-- No interpreted frame is missing in a gap, so where only those are kept there are no gaps.
CREATE TEMP TABLE {kept}folding AS
SELECT (SELECT ifnull(max(id), 0) + 1 FROM {db}frames) AS hidden_frame,
       (SELECT ifnull(max(id), 0) + 1 FROM {db}stack_nodes) AS hidden_node,
       (SELECT ifnull(max(id), 0) + 1 FROM {db}stacks) AS hidden_stack,
       EXISTS (SELECT * FROM {kept}frames a LEFT JOIN {kept}functions f ON f.id = a.function_id
               LEFT JOIN {kept}modules m ON m.id = f.module_id
               WHERE m.kind IS NOT 'interpreted') AS has_gaps;
INSERT INTO {kept}frames (id, function_id, module)
SELECT hidden_frame, (SELECT max(id) FROM {kept}functions), '[hidden]' FROM {kept}folding;

CREATE TEMP TABLE {kept}children (
  parent_id INTEGER, id INTEGER, function_id, frame_id, repeated, gap, is_kept,
  PRIMARY KEY (parent_id, id)) WITHOUT ROWID;
INSERT INTO {kept}children
SELECT ifnull(parent_id, 0), id, function_id, frame_id, repeated, gap IS TRUE AND has_gaps,
       frame_id IN (SELECT id FROM {kept}frames)
FROM {kept}folding CROSS JOIN {db}stack_nodes WHERE id > 0
UNION ALL
SELECT 0, hidden_node, (SELECT max(id) FROM {kept}functions), hidden_frame, 0, 0, 1
FROM {kept}folding
ORDER BY 1, 2;

-- Walk down the tree. node_id is the nearest kept node, this one or further out, and frame_ids and
-- gaps describe the path from there. The gap of a node that is not kept passes to its children.
CREATE TEMP TABLE {kept}paths (
  id INTEGER PRIMARY KEY, node_id, parent_id, function_id, frame_id, repeated, gap, frame_ids,
  gaps);
WITH RECURSIVE
walk (id, node_id, parent_id, function_id, frame_id, repeated, gap, frame_ids, gaps) AS (
  SELECT 0, 0, NULL, NULL, NULL, 0, 0, '', ''
  UNION ALL
  SELECT n.id, CASE WHEN n.is_kept THEN n.id ELSE w.node_id END, nullif(w.node_id, 0),
         n.function_id, n.frame_id, n.repeated, n.gap OR (w.gap AND w.node_id <> w.id),
         CASE WHEN n.is_kept
              THEN CASE WHEN n.repeated THEN -n.frame_id ELSE n.frame_id END || ',' || w.frame_ids
              ELSE w.frame_ids END,
         CASE WHEN n.is_kept THEN rtrim((n.gap OR (w.gap AND w.node_id <> w.id)) || w.gaps, '0')
              ELSE w.gaps END
  FROM walk w CROSS JOIN {kept}children n ON n.parent_id = w.id
  ORDER BY 1)
INSERT INTO {kept}paths
SELECT id, node_id, parent_id, function_id, frame_id, repeated, gap,
       CASE WHEN id IN (SELECT node_id FROM {db}stacks UNION SELECT hidden_node FROM {kept}folding)
            THEN '[' || rtrim(frame_ids, ',') || ']' END, nullif(gaps, '')
FROM walk WHERE id > 0;

CREATE TEMP VIEW {kept}stack_nodes AS SELECT * FROM {kept}paths WHERE node_id = id;

CREATE TEMP TABLE {kept}stack_rows (id INTEGER PRIMARY KEY, node_id, status, frame_ids, gaps);
INSERT INTO {kept}stack_rows
SELECT k.id, CASE WHEN p.id IS NULL THEN k.node_id ELSE p.node_id END,
       CASE WHEN has_gaps OR k.status = 'too_deep' THEN k.status END, p.frame_ids, p.gaps
FROM {kept}folding
CROSS JOIN (SELECT id, node_id, status FROM {db}stacks
            UNION ALL SELECT hidden_stack, NULL, NULL FROM {kept}folding) k
LEFT JOIN {kept}paths own ON own.id = k.node_id
LEFT JOIN {kept}paths p
  ON p.id = CASE WHEN own.node_id = 0 OR k.node_id IS NULL THEN hidden_node ELSE own.id END;

CREATE TEMP VIEW {kept}stacks AS SELECT * FROM {kept}stack_rows;

CREATE TEMP VIEW {kept}stack_frames AS
SELECT k.id AS stack_id, j.key AS depth, a.function_id, substr(k.gaps, j.key + 1, 1) IS '1' AS gap
FROM {kept}stack_rows k CROSS JOIN json_each(k.frame_ids) j CROSS JOIN {kept}frames a
WHERE a.id = abs(j.value);

CREATE TEMP VIEW {kept}samples AS
SELECT id, recording_id, event_id, time_ns, cpu, thread_id, pid, tid, comm, period, span_id,
       ifnull(stack_id, (SELECT hidden_stack FROM {kept}folding)) AS stack_id,
       (SELECT n.function_id FROM {kept}stack_rows k CROSS JOIN {kept}paths n ON n.id = k.node_id
        WHERE k.id = ifnull(s.stack_id, (SELECT hidden_stack FROM {kept}folding))) AS function_id
FROM {db}samples s;

-- The kernel's frames do not count for a thread that was preempted in user space.
CREATE TEMP VIEW {kept}off_cpu AS
SELECT recording_id, thread_id, pid, tid, comm, cpu, start_ns, duration_ns, preempted, status,
       span_id, stack_id AS unfolded_stack_id,
       CASE WHEN stack_id IS NULL OR preempted AND stack_id IN (
                   SELECT k.stack_id FROM {db}stack_frames k
                   JOIN {db}functions f ON f.id = k.function_id
                   JOIN {db}modules m ON m.id = f.module_id
                   WHERE k.stack_id IN (SELECT stack_id FROM {db}off_cpu WHERE preempted)
                     AND m.kind IS NOT 'kernel'
                   GROUP BY 1 HAVING NOT max(m.id IN (SELECT id FROM {kept}modules)))
            THEN (SELECT hidden_stack FROM {kept}folding) ELSE stack_id END AS stack_id
FROM {db}off_cpu;
