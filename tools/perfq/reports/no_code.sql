-- Why annotate has nothing to list; no row if it has.
SELECT CASE WHEN f.id NOT IN (SELECT function_id FROM profile WHERE self_samples)
              THEN 'no sample fell in the function itself; see perfq lines or perfq callees'
            WHEN m.kind = 'kernel' THEN 'convert with --vmlinux FILE, or see perfq lines'
            WHEN m.kind IN ('jit', 'interpreted') THEN 'it is in no binary; see perfq lines, or for the interpreter rec --no-python'
            WHEN f.id IN (SELECT function_id FROM function_code)
              THEN 'its recordings are of different builds that have no build id'
            ELSE 'convert again where ' || m.name || ' is, or with --debug-dir or --symfs;'
                 || ' only x86 and arm64 can be listed' END
FROM functions f JOIN modules m ON m.id = f.module_id
WHERE {function} AND NOT EXISTS (
  SELECT * FROM function_code WHERE code NOT NULL AND function_id IN ({annotated}))
