-- problems: every reason to distrust the result, with its remedy.
SELECT p.recording_id, p.kind, p.subject, p.count, p.message
FROM problems p JOIN recordings r ON r.id = p.recording_id
WHERE {recordings}
ORDER BY p.recording_id, p.count DESC
LIMIT {limit};
