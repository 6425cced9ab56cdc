-- Functions of one name, such as the instances of a generic one, share their lines but not their
-- addresses. owner is the first of those that share.
places AS (
  SELECT a.id, a.function_id, a.file, a.line,
         CASE WHEN a.line IS NULL THEN nullif(a.address, 0) END AS address,
         CASE WHEN a.line IS NULL OR f.name IS NULL THEN f.id
              ELSE min(f.id) OVER (PARTITION BY f.name, a.module) END AS owner
  FROM frames a JOIN functions f ON f.id = a.function_id
  WHERE {function})
