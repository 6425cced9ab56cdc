-- One frame. Folding keeps the ids of frames, but only the database's own table says what was
-- inlined. An offset needs the address to lie in the function, which a cold part or a JIT's later
-- compilation does not. A return address can be at the very end.
SELECT ifnull((SELECT name FROM interpreted_names WHERE id = f.id), {function_name}),
       m.name, ifnull(m.path, m.name), f.id, a.address,
       CASE WHEN a.address - r.address BETWEEN 0 AND ifnull(nullif(r.size, 0), 0x7fffffff)
            THEN a.address - r.address END,
       f.name IS NULL, whole.inlined
FROM {db}frames a
LEFT JOIN {db}functions f ON f.id = a.function_id
LEFT JOIN {db}modules m ON m.id = f.module_id
LEFT JOIN main.frames whole ON whole.id = a.id
LEFT JOIN main.functions r ON r.id = whole.symbol_id
WHERE a.id = ?;
