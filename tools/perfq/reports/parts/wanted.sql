wanted AS (SELECT f.id FROM functions f WHERE {function}),
-- Overloads, instances and other builds can share a name. A label is a FUNC that picks only one.
labelled AS (
  SELECT id, name, linkage_name,
         CASE WHEN count(*) OVER (PARTITION BY name) = 1 THEN name
              WHEN count(*) OVER (PARTITION BY placed) = 1 AND placed <> name THEN placed
              WHEN count(*) OVER (PARTITION BY linkage_name) = 1 AND linkage_name <> name
                THEN linkage_name
              ELSE name || '#' || id END AS label
  FROM (SELECT f.id, {function_name} AS name, f.linkage_name,
         {function_label} AS placed
        FROM functions f LEFT JOIN modules m ON m.id = f.module_id
        WHERE f.id IN wanted))
