-- What all runs of a gate must have alike, in words: how each ended, where rec says so, and the modes
-- that it sampled. Those are two bits of the attr, whose `size` shows its byte order.
SELECT 0, r.path, ifnull('ended with exit status ' || s.value, 'was stopped before any command ended')
FROM {db}recordings r
JOIN {db}facts c ON c.recording_id = r.id AND c.key = 'continued' AND c.value = '0'
LEFT JOIN {db}facts s ON s.recording_id = r.id AND s.key = 'exit_status'
WHERE {compared}
UNION ALL
SELECT 1, path, CASE WHEN flags & (CASE WHEN is_big_endian THEN 4 ELSE 2 END) THEN 'has only user space'
                     WHEN flags & (CASE WHEN is_big_endian THEN 8 ELSE 1 END) THEN 'has only the kernel'
                     ELSE 'has user space and the kernel' END
FROM (SELECT path, is_big_endian,
             instr('123456789ABCDEF', substr(hex(attr), 81 + is_big_endian, 1)) AS flags
      FROM (SELECT r.path, e.attr, substr(e.attr, 5, 2) = x'0000' AS is_big_endian
            FROM {db}events e JOIN {db}recordings r ON r.id = e.recording_id WHERE {events}));
