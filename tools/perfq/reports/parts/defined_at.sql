CASE WHEN m.kind = 'interpreted' AND f.name IN (
           -- Interpreted functions of one name go by their file, and within one by their line.
           SELECT f.name FROM {db}functions f JOIN {db}modules m ON m.id = f.module_id
           WHERE m.kind = 'interpreted' GROUP BY 1
           HAVING min(f.file) < max(f.file) OR min(f.address) < max(f.address))
         THEN f.file || CASE WHEN f.name || ' ' || f.file IN (
           SELECT f.name || ' ' || f.file
           FROM {db}functions f JOIN {db}modules m ON m.id = f.module_id
           WHERE m.kind = 'interpreted' GROUP BY 1
           HAVING min(f.address) < max(f.address)) THEN ifnull(':' || f.address, '') ELSE '' END END
