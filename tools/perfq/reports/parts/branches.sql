{stack_weights},
-- The node at which each stack counts. A wait has a leaf there, with the function_id -2 if it was
-- blocked and -3 if preempted, whose id is below those of all gaps.
skipping (node_id, rest, preempted, samples, period) AS (
  SELECT k.node_id, w.first_depth, w.preempted, w.samples, w.period
  FROM stack_weights w LEFT JOIN stacks k ON k.id = w.stack_id
  UNION ALL
  SELECT n.parent_id, s.rest - 1, s.preempted, s.samples, s.period
  FROM skipping s CROSS JOIN stack_nodes n ON n.id = s.node_id
  WHERE s.rest > 0),
-- Carry each stack's weight from its innermost node up to its root. A node's gap is a step of its
-- own on the way, with the node's id negated and the function_id -1.
climb (id, parent_id, function_id, own, samples, period) AS (
  SELECT n.id, CASE WHEN n.gap THEN -n.id ELSE n.parent_id END, n.function_id,
         w.preempted IS NULL, w.samples, w.period
  FROM skipping w CROSS JOIN stack_nodes n ON n.id = w.node_id
  WHERE NOT w.rest
  UNION ALL
  SELECT c.parent_id, CASE WHEN n.gap AND c.parent_id > 0 THEN -n.id ELSE n.parent_id END,
         CASE WHEN c.parent_id > 0 THEN n.function_id ELSE -1 END, 0, c.samples, c.period
  FROM climb c CROSS JOIN stack_nodes n ON n.id = abs(c.parent_id)
  WHERE abs(c.parent_id) < abs(c.id) OR (c.id > 0 AND c.parent_id = -c.id)),
node_weights AS (
  SELECT id, coalesce(parent_id, 0) AS parent_id, function_id, sum(own * samples) AS self_samples,
         sum(samples) AS total_samples, sum(own * period) AS self_period,
         sum(period) AS total_period
  FROM (SELECT * FROM climb
        UNION ALL
        SELECT -(1 << 40) - 2 * ifnull(node_id, 0) - preempted, node_id, -2 - preempted, 1, samples,
               period
        FROM skipping WHERE NOT rest AND preempted NOT NULL)
  GROUP BY id),
-- Walk down again. A branch is a set of nodes, known by its first, and their children are grouped
-- by function; what is too small is never entered.
descent (parent_id, branch) AS (
  SELECT NULL, '{"id": 0, "nodes": [0]}'
  UNION ALL
  SELECT json_extract(d.branch, '$.id'), child.value
  FROM descent d CROSS JOIN json_each((
    SELECT json_group_array(json(branch))
    FROM (SELECT json_object('id', min(n.id), 'function_id', n.function_id,
                             'self_samples', sum(n.self_samples),
                             'total_samples', sum(n.total_samples),
                             'self_period', sum(n.self_period),
                             'total_period', sum(n.total_period),
                             'nodes', json_group_array(n.id)) AS branch
          FROM json_each(d.branch, '$.nodes') parent
          CROSS JOIN node_weights n ON n.parent_id = parent.value
          GROUP BY n.function_id
          HAVING 100.0 * sum(n.total_period) >= {min_percent} * (SELECT period FROM whole)))) child),
branches AS (
  SELECT json_extract(branch, '$.id') AS id, parent_id,
         json_extract(branch, '$.function_id') AS function_id,
         json_extract(branch, '$.self_samples') AS self_samples,
         json_extract(branch, '$.total_samples') AS total_samples,
         json_extract(branch, '$.self_period') AS self_period,
         json_extract(branch, '$.total_period') AS total_period
  FROM descent)
