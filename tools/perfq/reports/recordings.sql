-- recordings: what was recorded, where and when, and whether all of the file could be read.
SELECT r.id AS recording_id, r.path, r.format, r.status, r.command, r.hostname, r.kernel, r.arch,
       r.started_at, r.end_ns - r.start_ns AS duration_ns,
       (SELECT group_concat(key || '=' || value, ' ') FROM labels
        WHERE recording_id = r.id) AS labels
FROM recordings r
WHERE {recordings}
ORDER BY r.id
LIMIT {limit};
