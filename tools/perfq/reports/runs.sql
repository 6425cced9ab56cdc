-- The runs that have several files, each as a line "IN (later ids) THEN first id". Such files have
-- one command line, which asks for rotation or snapshots, and one clock: that of a host between
-- boots. The wall clock may have been set meanwhile, so times of boot a minute apart are the same.
WITH
files AS (
  SELECT r.id, r.hostname, r.command, r.start_ns,
         strftime('%s', r.started_at) - r.start_ns / 1e9 AS booted
  FROM recordings r
  WHERE {recordings} AND r.start_ns IS NOT NULL
    AND (r.command GLOB '* --switch-o*' OR r.command GLOB '* --overw*')),
gaps AS (
  SELECT *, booted - lag(booted) OVER (PARTITION BY hostname, command ORDER BY booted) AS gap
  FROM files),
boots AS (
  SELECT *, total(gap > 60) OVER (PARTITION BY hostname, command ORDER BY booted) AS boot
  FROM gaps),
runs AS (
  SELECT id, first_value(id) OVER (PARTITION BY hostname, command, boot
                                   ORDER BY start_ns, id) AS first_id
  FROM boots)
SELECT group_concat(line, char(10))
FROM (SELECT printf('IN (%s) THEN %d', group_concat(printf('%d', id), ', '), first_id) AS line
      FROM runs WHERE id <> first_id GROUP BY first_id);
