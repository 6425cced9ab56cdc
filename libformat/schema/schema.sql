-- The database that perf2sql writes. spec/schema.md documents every column.
--
-- Tables named *_rows hold integers; the view beside each one adds the names. Views look names up
-- in scalar subqueries rather than joins, because SQLite drops a subquery whose column is unused
-- and keeps an unused join. So count(*) over a view costs what it costs over the table.
--
-- A stored row ends with the last value that is not its column's default. So in the large tables
-- the columns that vary most come first, and `id`, which is in the row's key, comes late.
--
-- Everything here must work in SQLite 3.26. Any change raises user_version, and needs a step in
-- migrations.c. tables.sed reads this file too: give each column a line, indented by four spaces.

PRAGMA application_id = 1345475409; -- "P2SQ"
PRAGMA user_version = 2;

------------------------------------------------------------------------------------ recordings

CREATE TABLE recordings (
    id          INTEGER PRIMARY KEY,
    path        TEXT,
    format      TEXT,    -- rec, perf.data
    status      TEXT,    -- complete, truncated, damaged
    hostname    TEXT,
    kernel      TEXT,
    arch        TEXT,
    command     TEXT,
    started_at  TEXT,    -- UTC, ISO 8601
    start_ns    INTEGER,
    end_ns      INTEGER,
    fingerprint TEXT,    -- the same for the same recording, whatever its path
    size        INTEGER  -- in bytes
);

CREATE TABLE labels (
    recording_id INTEGER REFERENCES recordings,
    key          TEXT,
    value        TEXT,
    PRIMARY KEY (recording_id, key)
);

-- Whatever else a recording says about its machine and its recorder.
CREATE TABLE facts (
    recording_id INTEGER REFERENCES recordings,
    key          TEXT,
    value        TEXT
);

CREATE TABLE events (
    id           INTEGER PRIMARY KEY,
    recording_id INTEGER REFERENCES recordings,
    name         TEXT,
    base_name    TEXT,    -- without PMU or modifiers
    pmu          TEXT,
    type         INTEGER,
    config       INTEGER,
    sample_type  INTEGER,
    leader_id    INTEGER REFERENCES events,
    group_name   TEXT,
    cgroup       TEXT,
    unit         TEXT,
    scale        REAL,
    samples      INTEGER,
    attr         BLOB,    -- struct perf_event_attr
    table_name   TEXT,    -- the tp_* table of a tracepoint
    period       INTEGER, -- of all its samples
    ns_per_period REAL,   -- if it follows CPU time
    decoded_from INTEGER  -- the event whose hardware trace its samples were made from
);

-- The name under which an event's periods may be added to those of others. The halves of a hybrid
-- CPU's event share their base name; cycles:u beside cycles does not. Of type 1, the software events,
-- --off-cpu adds 3, context-switches, and 9, whose samples are of threads found asleep.
CREATE VIEW event_labels AS
SELECT e.id AS event_id, CASE WHEN EXISTS (
    SELECT * FROM events d
     WHERE d.recording_id = e.recording_id AND d.base_name = e.base_name AND d.name <> e.name
       AND (substr(d.name, 1, instr(d.name, '/')) = substr(e.name, 1, instr(e.name, '/'))
            OR NOT (instr(d.name, '/' || d.base_name) AND instr(e.name, '/' || e.base_name))))
    THEN e.name ELSE e.base_name END AS label,
    CASE WHEN e.samples AND e.decoded_from THEN -1
         WHEN e.samples AND (e.type, e.config) IS NOT (1, 9) THEN (e.type, e.config) IS (1, 3)
         AND e.id > (SELECT min(id) FROM events WHERE recording_id = e.recording_id) END AS rank
  FROM events e;

CREATE VIEW main_events AS
SELECT event_id FROM event_labels
 WHERE label = (SELECT label FROM event_labels WHERE rank NOT NULL ORDER BY rank, event_id);

-- Reasons to distrust the result.
CREATE TABLE problems (
    recording_id INTEGER REFERENCES recordings,
    kind         TEXT,
    subject      TEXT,
    count        INTEGER,
    message      TEXT
);

-- For each table with ids, the highest that it has had; and `is_collection`, after an append.
CREATE TABLE bookkeeping (
    key   TEXT PRIMARY KEY,
    value INTEGER
);

-- The ids of a recording's samples. The row outlasts one that the user deletes from `recordings`.
CREATE TABLE sample_ranges (
    recording_id   INTEGER PRIMARY KEY,
    first_id       INTEGER,
    last_id        INTEGER,
    kernel_id      INTEGER, -- the first that the kernel gave its events
    has_every_call INTEGER  -- it has system calls, and no hole
);

-- Strings that many rows repeat: thread names, source files and tiers.
CREATE TABLE texts (
    id   INTEGER PRIMARY KEY,
    text TEXT
);

------------------------------------------------------------------------- processes and threads

-- A process image: fork and exec each begin a row.
CREATE TABLE processes (
    id           INTEGER PRIMARY KEY,
    recording_id INTEGER REFERENCES recordings,
    pid          INTEGER,
    parent_id    INTEGER REFERENCES processes,
    comm         TEXT,
    start_ns     INTEGER,
    end_ns       INTEGER,
    argv         TEXT     -- a JSON array
);

CREATE TABLE threads (
    id           INTEGER PRIMARY KEY,
    process_id   INTEGER REFERENCES processes,
    tid          INTEGER,
    comm         TEXT,    -- its last
    start_ns     INTEGER,
    end_ns       INTEGER,
    recording_id INTEGER REFERENCES recordings,
    pid          INTEGER
);

CREATE TABLE mappings (
    id           INTEGER PRIMARY KEY,
    process_id   INTEGER REFERENCES processes, -- NULL for the kernel's
    module_id    INTEGER REFERENCES modules,
    path         TEXT,
    address      INTEGER,
    size         INTEGER,
    file_offset  INTEGER,
    start_ns     INTEGER,
    end_ns       INTEGER,
    recording_id INTEGER REFERENCES recordings,
    executable   INTEGER,
    deleted      INTEGER  -- the file had been removed or replaced
);

--------------------------------------------------------- code and stacks, shared by recordings

CREATE TABLE modules (
    id            INTEGER PRIMARY KEY,
    name          TEXT,
    path          TEXT,
    build_id      TEXT,
    symbol_status TEXT,   -- ok, unverified, stripped, missing, mismatch
    symbol_source TEXT,
    kind          TEXT    -- program, library, kernel, jit
);

-- How a module's code lay, for the frames that better symbols may yet name.
CREATE TABLE layouts (
    id          INTEGER PRIMARY KEY,
    module_id   INTEGER REFERENCES modules,
    detail      INTEGER, -- what was known: 0 nothing, 1 extents, 2 all names, 3 all but the code
    placed      INTEGER, -- frames have the addresses of a segment, and not offsets in a mapping
    address     INTEGER,
    size        INTEGER,
    file_offset INTEGER,
    digest      INTEGER
);

CREATE TABLE functions (
    id           INTEGER PRIMARY KEY,
    module_id    INTEGER REFERENCES modules,
    name         TEXT,
    linkage_name TEXT,
    address      INTEGER,
    size         INTEGER,
    file         TEXT,
    inferred     INTEGER, -- its symbol has no size, so its end is a guess
    ambiguous    INTEGER  -- its code is that of other functions too
);

-- A place in the code. One address is several frames where functions were inlined there.
CREATE TABLE frame_rows (
    id          INTEGER PRIMARY KEY,
    function_id INTEGER REFERENCES functions,
    symbol_id   INTEGER REFERENCES functions, -- the real function around it
    address     INTEGER,
    file_id     INTEGER REFERENCES texts,
    line        INTEGER,
    inlined     INTEGER,
    tier_id     INTEGER REFERENCES texts,
    layout_id   INTEGER REFERENCES layouts -- while later symbols could tell more
);

CREATE VIEW frames AS
SELECT f.id, f.function_id,
       (SELECT name FROM functions WHERE id = f.function_id) AS function,
       (SELECT m.name FROM functions u, modules m
         WHERE u.id = f.function_id AND m.id = u.module_id) AS module,
       f.address,
       (SELECT text FROM texts WHERE id = f.file_id) AS file,
       f.line, f.inlined, f.symbol_id,
       (SELECT name FROM functions WHERE id = f.symbol_id) AS symbol,
       (SELECT text FROM texts WHERE id = f.tier_id) AS tier
  FROM frame_rows f;

-- The machine code of the functions in which samples fell.
CREATE TABLE function_code (
    function_id INTEGER PRIMARY KEY REFERENCES functions,
    arch        TEXT,
    listed      INTEGER, -- instruction_rows has it
    code        BLOB,
    lines       BLOB,
    targets     BLOB
);

CREATE TABLE instruction_rows (
    function_id INTEGER REFERENCES functions,
    address     INTEGER,
    bytes       BLOB,
    mnemonic    TEXT,
    text        TEXT,
    file_id     INTEGER REFERENCES texts,
    line        INTEGER,
    flow        TEXT,    -- jump, branch, call, return
    target      INTEGER,
    target_name TEXT
);

CREATE INDEX instructions_by_function ON instruction_rows (function_id);

CREATE VIEW instructions AS
SELECT i.function_id, (SELECT name FROM functions WHERE id = i.function_id) AS function,
       i.address, i.bytes, i.mnemonic, i.text,
       (SELECT text FROM texts WHERE id = i.file_id) AS file, i.line, i.flow, i.target,
       i.target_name
  FROM instruction_rows i;

-- The tree of all stacks, outermost callers at the roots. A parent's id is below its children's.
CREATE TABLE stack_node_rows (
    parent_id   INTEGER REFERENCES stack_node_rows,
    function_id INTEGER REFERENCES functions,
    frame_id    INTEGER REFERENCES frame_rows,
    repeated    INTEGER DEFAULT 0, -- an ancestor has the same function
    gap         INTEGER DEFAULT 0, -- the parent need not be the caller
    id          INTEGER PRIMARY KEY
);

CREATE VIEW stack_nodes AS
SELECT n.id, n.parent_id, n.function_id,
       (SELECT address FROM frame_rows WHERE id = n.frame_id) AS address,
       (SELECT file FROM frames WHERE id = n.frame_id) AS file,
       (SELECT line FROM frame_rows WHERE id = n.frame_id) AS line,
       (SELECT inlined FROM frame_rows WHERE id = n.frame_id) AS inlined,
       n.frame_id, n.repeated, n.gap
  FROM stack_node_rows n;

-- gaps has a 0 or a 1 for each frame from the innermost, as far as the last 1.
CREATE TABLE stack_ends (
    node_id INTEGER REFERENCES stack_node_rows,
    depth   INTEGER,
    status  TEXT DEFAULT 'complete',
    gaps    TEXT,
    id      INTEGER PRIMARY KEY
);

-- frame_ids is the path from node_id to its root, as a JSON array. An id is negated where an outer
-- frame has the same function, so the positive ones list each function once.
CREATE VIEW stack_rows AS
SELECT s.*,
       (WITH RECURSIVE path (next, frame) AS (
          SELECT s.node_id, NULL
          UNION ALL
          SELECT CASE WHEN n.parent_id < n.id THEN n.parent_id END,
                 CASE WHEN n.repeated THEN -n.frame_id ELSE n.frame_id END
            FROM path CROSS JOIN stack_node_rows n ON n.id = path.next)
        SELECT '[' || group_concat(frame) || ']' FROM path) AS frame_ids
  FROM stack_ends s;

CREATE VIEW stacks AS
SELECT id, node_id, status, depth,
       (WITH RECURSIVE path (next, text) AS (
          SELECT s.node_id, ''
          UNION ALL
          SELECT CASE WHEN n.parent_id < n.id THEN n.parent_id END,
                 CASE WHEN n.gap THEN ';[gap];' ELSE ';' END || replace(coalesce(f.name,
                   (SELECT name FROM modules WHERE id = f.module_id)
                     || printf('+0x%x', ifnull(f.address, 0)), '[unknown]'), ';', '\x3b') || text
            FROM path CROSS JOIN stack_node_rows n ON n.id = path.next
            LEFT JOIN functions f ON f.id = n.function_id)
        SELECT substr(text, 2) FROM path WHERE next IS NULL) AS text
  FROM stack_ends s;

CREATE VIEW stack_frames AS
SELECT s.id AS stack_id, j.key AS depth, f.function_id, f.function, f.module, f.address, f.file,
       f.line, f.inlined, f.id AS frame_id, substr(s.gaps, j.key + 1, 1) IS '1' AS gap, f.tier
  FROM stack_rows s CROSS JOIN json_each(s.frame_ids) j CROSS JOIN frames f
 WHERE f.id = abs(j.value);

CREATE VIEW stack_functions AS
SELECT s.id AS stack_id, f.function_id, f.function, f.module
  FROM stack_rows s CROSS JOIN json_each(s.frame_ids) j CROSS JOIN frames f
 WHERE f.id = j.value;

--------------------------------------------------------------------------------------- samples

-- In a large database, the columns from thread_id to recording_id get an early sample's values as
-- their defaults.
CREATE TABLE sample_rows (
    time_ns      INTEGER,
    stack_id     INTEGER REFERENCES stack_ends,
    function_id  INTEGER REFERENCES functions,
    frame_id     INTEGER REFERENCES frame_rows,
    ip           INTEGER,
    thread_id    INTEGER REFERENCES threads,
    cpu          INTEGER,
    period       INTEGER,
    comm_id      INTEGER REFERENCES texts,
    cpumode      INTEGER, -- PERF_RECORD_MISC_KERNEL and so on
    event_id     INTEGER REFERENCES events,
    recording_id INTEGER REFERENCES recordings,
    id           INTEGER PRIMARY KEY,
    addr         INTEGER,
    hw_weight    INTEGER,
    cgroup_id    INTEGER, -- cgroups.kernel_id
    span_id      INTEGER
);

CREATE INDEX samples_by_time ON sample_rows (time_ns);

CREATE VIEW samples AS
SELECT s.id, s.recording_id, s.event_id,
       (SELECT name FROM events WHERE id = s.event_id) AS event,
       s.time_ns, s.cpu, s.thread_id,
       (SELECT pid FROM threads WHERE id = s.thread_id) AS pid,
       (SELECT tid FROM threads WHERE id = s.thread_id) AS tid,
       (SELECT text FROM texts WHERE id = s.comm_id) AS comm,
       s.period, s.ip,
       CASE s.cpumode WHEN 1 THEN 'kernel' WHEN 2 THEN 'user' WHEN 3 THEN 'hypervisor'
                      WHEN 4 THEN 'guest_kernel' WHEN 5 THEN 'guest_user' END AS mode,
       s.function_id,
       (SELECT name FROM functions WHERE id = s.function_id) AS function,
       (SELECT m.name FROM functions u, modules m
         WHERE u.id = s.function_id AND m.id = u.module_id) AS module,
       (SELECT file FROM frames WHERE id = s.frame_id) AS file,
       (SELECT line FROM frame_rows WHERE id = s.frame_id) AS line,
       (SELECT symbol FROM frames WHERE id = s.frame_id) AS symbol,
       s.stack_id, s.addr, s.hw_weight,
       (SELECT path FROM cgroups
         WHERE recording_id = s.recording_id AND kernel_id = s.cgroup_id) AS cgroup,
       s.frame_id, (SELECT tier FROM frames WHERE id = s.frame_id) AS tier, s.span_id
  FROM sample_rows s;

----------------------------------------------------------------- totals, computed in advance

CREATE TABLE profile_rows (
    event_id      INTEGER REFERENCES events,
    function_id   INTEGER REFERENCES functions,
    self_samples  INTEGER,
    total_samples INTEGER,
    self_period   INTEGER,
    total_period  INTEGER,
    self_percent  REAL,
    total_percent REAL
);

CREATE VIEW profile AS
SELECT (SELECT recording_id FROM events WHERE id = p.event_id) AS recording_id, p.event_id,
       (SELECT name FROM events WHERE id = p.event_id) AS event,
       p.function_id,
       (SELECT name FROM functions WHERE id = p.function_id) AS function,
       (SELECT m.name FROM functions u, modules m
         WHERE u.id = p.function_id AND m.id = u.module_id) AS module,
       p.self_samples, p.total_samples, p.self_period, p.total_period,
       p.self_percent, p.total_percent
  FROM profile_rows p;

CREATE TABLE call_rows (
    event_id  INTEGER REFERENCES events,
    caller_id INTEGER REFERENCES functions,
    callee_id INTEGER REFERENCES functions,
    samples   INTEGER,
    period    INTEGER
);

CREATE VIEW calls AS
SELECT (SELECT recording_id FROM events WHERE id = c.event_id) AS recording_id, c.event_id,
       (SELECT name FROM events WHERE id = c.event_id) AS event,
       c.caller_id, (SELECT name FROM functions WHERE id = c.caller_id) AS caller,
       c.callee_id, (SELECT name FROM functions WHERE id = c.callee_id) AS callee,
       c.samples, c.period
  FROM call_rows c;

CREATE TABLE call_gaps (
    event_id    INTEGER REFERENCES events,
    function_id INTEGER REFERENCES functions,
    missing     TEXT,   -- caller, callee
    samples     INTEGER,
    period      INTEGER
);

CREATE TABLE stack_statuses (
    event_id INTEGER REFERENCES events,
    status   TEXT,
    samples  INTEGER,
    period   INTEGER
);

--------------------------------------------------------------------------------------- details

-- Details: what only some recordings have. Each tracepoint also gets a table, tp_SYSTEM_NAME,
-- which is made when a recording of it is converted.

-- Which tp_* table is whose, for all recordings.
CREATE TABLE tracepoints (
    name TEXT PRIMARY KEY,
    table_name TEXT
);

-- A counter's value, read together with a sample.
CREATE TABLE sample_count_rows (
    sample_id INTEGER NOT NULL,
    event_id INTEGER NOT NULL,
    value INTEGER NOT NULL,
    delta INTEGER, -- since this counter was last read
    enabled_ns INTEGER,
    running_ns INTEGER,
    lost INTEGER
);
CREATE INDEX sample_count_rows_by_sample ON sample_count_rows (sample_id);

CREATE VIEW sample_counts AS
SELECT c.sample_id, c.event_id, (SELECT name FROM events WHERE id = c.event_id) AS event,
    c.value, c.delta, c.enabled_ns, c.running_ns, c.lost
FROM sample_count_rows c;

-- An entry of a sample's branch stack.
CREATE TABLE branch_rows (
    sample_id INTEGER NOT NULL,
    position INTEGER NOT NULL, -- 0 is the newest
    from_ip INTEGER NOT NULL,
    to_ip INTEGER NOT NULL,
    from_function_id INTEGER,
    to_function_id INTEGER,
    mispredicted INTEGER,
    cycles INTEGER,
    type TEXT,
    speculation TEXT,
    privilege TEXT,
    in_transaction INTEGER,
    aborted INTEGER,
    counters INTEGER,
    PRIMARY KEY (sample_id, position)
) WITHOUT ROWID;

CREATE VIEW branches AS
SELECT b.sample_id, b.position, b.from_ip, b.to_ip,
    b.from_function_id, (SELECT name FROM functions WHERE id = b.from_function_id) AS from_function,
    b.to_function_id, (SELECT name FROM functions WHERE id = b.to_function_id) AS to_function,
    b.mispredicted, b.cycles, b.type, b.speculation, b.privilege, b.in_transaction, b.aborted,
    b.counters
FROM branch_rows b;

-- A sample with a data address or a data source, which is spelt out in words.
CREATE TABLE memory_accesses (
    sample_id INTEGER PRIMARY KEY,
    addr INTEGER,
    phys_addr INTEGER,
    mapping_id INTEGER,
    op TEXT,
    level TEXT,
    hw_weight INTEGER,
    hit INTEGER,
    remote INTEGER,
    hops TEXT,
    snoop TEXT,
    tlb TEXT,
    locked INTEGER,
    blocked TEXT,
    page_size INTEGER,
    data_src INTEGER -- as the kernel encoded it
);

-- The record of Arm SPE that a decoded sample was made from.
CREATE TABLE spe_records (
    sample_id INTEGER PRIMARY KEY,
    op TEXT, -- load, store, branch, other
    traits TEXT,
    events TEXT,
    total_latency INTEGER,
    issue_latency INTEGER,
    translation_latency INTEGER,
    exception_level INTEGER,
    non_secure INTEGER,
    target INTEGER,
    target_level INTEGER,
    previous_target INTEGER,
    addr_tag INTEGER,
    phys_flags INTEGER,
    context_el1 INTEGER,
    context_el2 INTEGER,
    op_bits INTEGER,
    event_bits INTEGER,
    source INTEGER,
    others TEXT -- JSON
);

-- A sampled register. Those that were taken only for unwinding are left out.
CREATE TABLE registers (
    sample_id INTEGER NOT NULL,
    kind TEXT NOT NULL, -- user, intr
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (sample_id, kind, name)
) WITHOUT ROWID;

-- The rarer fields of a sample that has any of them.
CREATE TABLE sample_details (
    sample_id INTEGER PRIMARY KEY,
    stream_id INTEGER,
    code_page_size INTEGER,
    data_page_size INTEGER,
    hw_weight2 INTEGER,
    hw_weight3 INTEGER,
    transaction_flags TEXT,
    abort_code INTEGER,
    branch_hw_index INTEGER
);

-- Bytes of a sample that nothing decodes.
CREATE TABLE payloads (
    sample_id INTEGER NOT NULL,
    kind TEXT NOT NULL, -- raw, aux, user_simd, intr_simd
    data BLOB NOT NULL
);
CREATE INDEX payloads_by_sample ON payloads (sample_id);

-- An interval that a thread spent switched out.
CREATE TABLE off_cpu (
    recording_id INTEGER NOT NULL,
    thread_id INTEGER,
    pid INTEGER,
    tid INTEGER NOT NULL,
    comm TEXT,
    start_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    preempted INTEGER NOT NULL,
    stack_id INTEGER,
    sample_id INTEGER,
    cpu INTEGER,
    next_tid INTEGER,
    status TEXT NOT NULL, -- complete, unfinished, uncertain
    since_ns INTEGER, -- if it reaches beyond its file: when it really began
    span_id INTEGER
);

-- How many threads were on a CPU at a sample.
CREATE TABLE parallelism (
    sample_id INTEGER PRIMARY KEY,
    threads INTEGER NOT NULL
);

-- One thread made runnable by another, and how long it then waited for a CPU.
CREATE TABLE wakeups (
    recording_id INTEGER NOT NULL,
    sample_id INTEGER NOT NULL,
    time_ns INTEGER,
    waker_thread_id INTEGER,
    waker_tid INTEGER,
    waker_comm TEXT,
    stack_id INTEGER, -- the waker's
    thread_id INTEGER,
    tid INTEGER NOT NULL,
    comm TEXT,
    target_cpu INTEGER,
    delay_ns INTEGER
);

-- A system call, from its entry to its exit.
CREATE TABLE syscalls (
    recording_id INTEGER NOT NULL,
    thread_id INTEGER,
    pid INTEGER,
    tid INTEGER NOT NULL,
    comm TEXT,
    number INTEGER,
    name TEXT,
    start_ns INTEGER,
    duration_ns INTEGER,
    result INTEGER,
    error TEXT,
    stack_id INTEGER,
    sample_id INTEGER, -- of the entry
    exit_sample_id INTEGER,
    span_id INTEGER,
    path TEXT
);

-- A call of a traced function, or the time between two events of a thread.
CREATE TABLE spans (
    id            INTEGER PRIMARY KEY,
    name          TEXT,
    thread_id     INTEGER,
    start_ns      INTEGER,
    duration_ns   INTEGER,
    result        INTEGER,
    parent_id     INTEGER,
    status        TEXT,    -- complete, unwound, tail_call, exited, unfinished, unstarted, uncertain
    recording_id  INTEGER,
    pid           INTEGER,
    tid           INTEGER,
    comm          TEXT,
    on_cpu_ns     INTEGER,
    off_cpu_ns    INTEGER,
    at_least_ns   INTEGER, -- if it has a start and no duration
    function_id   INTEGER,
    caller_id     INTEGER,
    sample_id     INTEGER,
    end_sample_id INTEGER,
    arg1          INTEGER,
    arg2          INTEGER,
    arg3          INTEGER,
    arg4          INTEGER,
    arg5          INTEGER,
    arg6          INTEGER
);

-- A wait for a futex.
CREATE TABLE lock_waits (
    recording_id    INTEGER,
    thread_id       INTEGER,
    pid             INTEGER,
    tid             INTEGER,
    comm            TEXT,
    start_ns        INTEGER,
    duration_ns     INTEGER,
    address         INTEGER,
    name            TEXT,
    kind            TEXT,    -- mutex, rwlock, other; condition, semaphore, join, barrier, park
    contended       INTEGER, -- it is of one of the first three kinds
    status          TEXT,    -- complete, unfinished, uncertain
    error           TEXT,
    stack_id        INTEGER,
    sample_id       INTEGER,
    span_id         INTEGER,
    waker_thread_id INTEGER,
    waker_stack_id  INTEGER,
    waker_sample_id INTEGER
);

-- What one counter counted in one interval, on one CPU or thread.
CREATE TABLE count_rows (
    recording_id INTEGER NOT NULL,
    event_id INTEGER NOT NULL,
    time_ns INTEGER, -- the interval's end
    interval_ns INTEGER,
    cpu INTEGER,
    tid INTEGER,
    value INTEGER, -- NULL: not counted
    enabled_ns INTEGER,
    running_ns INTEGER,
    estimate INTEGER,
    quantity TEXT, -- the generic event that this is, if metrics uses it
    modes TEXT, -- of u, k and h, those counted; NULL for all
    run INTEGER
);

CREATE VIEW counts AS
SELECT c.recording_id, c.event_id, e.name AS event, e.cgroup, c.time_ns, c.interval_ns, c.cpu,
    c.tid, c.value, c.enabled_ns, c.running_ns, c.estimate, c.run
FROM count_rows c JOIN events e ON e.id = c.event_id;

-- The usual ratios, for each interval and cgroup in which both of their events were counted.
-- Events are matched by what they count (count_rows.quantity), whatever they were called, and
-- only with events of the same modes. Clocks run in all modes, whatever they were asked.
CREATE VIEW metrics AS
WITH ratios (metric, unit, factor, above, below) AS (VALUES
    ('context_switch_rate', '/s', 1e9, 'context-switches', 'clock'),
    ('migration_rate', '/s', 1e9, 'cpu-migrations', 'clock'),
    ('page_fault_rate', '/s', 1e9, 'page-faults', 'clock'),
    ('frequency', 'GHz', 1.0, 'cycles', 'clock'),
    ('ipc', 'instructions/cycle', 1.0, 'instructions', 'cycles'),
    ('frontend_stall_rate', '%', 100.0, 'stalled-cycles-frontend', 'cycles'),
    ('backend_stall_rate', '%', 100.0, 'stalled-cycles-backend', 'cycles'),
    ('branch_miss_rate', '%', 100.0, 'branch-misses', 'branches'),
    ('cache_miss_rate', '%', 100.0, 'cache-misses', 'cache-references'),
    ('l1d_miss_rate', '%', 100.0, 'L1-dcache-load-misses', 'L1-dcache-loads'),
    ('l1i_miss_rate', '%', 100.0, 'L1-icache-load-misses', 'L1-icache-loads'),
    ('llc_miss_rate', '%', 100.0, 'LLC-load-misses', 'LLC-loads'),
    ('dtlb_miss_rate', '%', 100.0, 'dTLB-load-misses', 'dTLB-loads'),
    ('itlb_miss_rate', '%', 100.0, 'iTLB-load-misses', 'iTLB-loads')
), totals AS (
    SELECT c.recording_id, e.cgroup, c.time_ns, c.quantity, c.modes,
        total(c.estimate) AS amount, max(c.interval_ns) AS interval_ns,
        max(ifnull(c.estimate > c.value, c.enabled_ns > 0)) AS estimated
    FROM count_rows c JOIN events e ON e.id = c.event_id
    WHERE c.quantity IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5
    HAVING count(c.estimate)
)
SELECT recording_id, cgroup, time_ns, 'cpus_used' AS metric, modes, amount / interval_ns AS value,
    'CPUs' AS unit, amount AS numerator, interval_ns AS denominator, estimated
FROM totals WHERE quantity = 'clock' AND interval_ns > 0
UNION ALL
SELECT a.recording_id, a.cgroup, a.time_ns, r.metric, a.modes, r.factor * a.amount / b.amount,
    r.unit, r.factor * a.amount, b.amount, a.estimated OR b.estimated
FROM ratios r
JOIN totals a ON a.quantity = r.above
JOIN totals b ON b.quantity = r.below AND b.recording_id = a.recording_id
    AND b.time_ns IS a.time_ns AND b.cgroup IS a.cgroup
    AND (b.modes IS a.modes OR b.quantity = 'clock')
WHERE b.amount > 0;

-- Records that the kernel could not deliver, and spells in which it throttled an event.
CREATE TABLE losses (
    recording_id INTEGER NOT NULL,
    event_id INTEGER,
    time_ns INTEGER,
    cpu INTEGER,
    kind TEXT NOT NULL, -- ring, throttle, hardware, filter, trace_*
    count INTEGER NOT NULL,
    duration_ns INTEGER,
    bytes INTEGER -- of a hardware trace
);

-- A cgroup that the recording names.
CREATE TABLE cgroups (
    recording_id INTEGER NOT NULL,
    kernel_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    time_ns INTEGER,
    PRIMARY KEY (recording_id, kernel_id)
) WITHOUT ROWID;

-- A namespace that a thread is in, from time_ns on.
CREATE TABLE namespaces (
    recording_id INTEGER NOT NULL,
    time_ns INTEGER,
    thread_id INTEGER,
    pid INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    kind TEXT NOT NULL,
    device INTEGER NOT NULL,
    inode INTEGER NOT NULL
);

-- Code that the kernel made or dropped while it ran: BPF programs and trampolines.
CREATE TABLE kernel_symbols (
    recording_id INTEGER NOT NULL,
    time_ns INTEGER,
    action TEXT NOT NULL, -- load, unload
    kind TEXT, -- bpf, trampoline
    name TEXT NOT NULL,
    address INTEGER NOT NULL,
    size INTEGER NOT NULL
);

-- A BPF program being loaded or unloaded.
CREATE TABLE bpf_programs (
    recording_id INTEGER NOT NULL,
    time_ns INTEGER,
    action TEXT, -- load, unload
    program_id INTEGER NOT NULL,
    tag TEXT NOT NULL
);

-- A change that the kernel made to its own code.
CREATE TABLE text_pokes (
    recording_id INTEGER NOT NULL,
    time_ns INTEGER,
    address INTEGER NOT NULL,
    old_bytes BLOB NOT NULL,
    new_bytes BLOB NOT NULL
);
