-- syscalls --by file: the time and the bytes of the calls that used each file or socket. A call
-- that copies between two counts for the one that it read.
SELECT y.path, count(*) AS count, sum(coalesce(y.result BETWEEN -4095 AND -1, 0)) AS errors,
       sum(y.duration_ns) AS duration_ns, max(y.duration_ns) AS max_ns,
       sum(y.bytes) AS bytes, ifnull(sum(y.bytes * y.reads), 0) AS read_bytes,
       ifnull(sum(y.bytes * (NOT y.reads)), 0) AS written_bytes
FROM (SELECT *, CASE WHEN reads NOT NULL AND result > 0 THEN result ELSE 0 END AS bytes
      FROM (SELECT y.path, y.result, y.duration_ns,
                   CASE WHEN y.name IN ('read', 'readv', 'pread64', 'preadv', 'preadv2', 'recvfrom',
                                        'recvmsg', 'sendfile', 'splice', 'copy_file_range') THEN 1
                        WHEN y.name IN ('write', 'writev', 'pwrite64', 'pwritev', 'pwritev2',
                                        'sendto', 'sendmsg') THEN 0 END AS reads
            FROM syscalls y
            WHERE {syscalls})) y
-- Calls that moved data for a file that is not known get a row without a path.
WHERE y.path NOT NULL OR y.bytes AND EXISTS (SELECT * FROM syscalls WHERE path NOT NULL)
GROUP BY y.path
ORDER BY 4 DESC, 2 DESC, 1
LIMIT {limit};
