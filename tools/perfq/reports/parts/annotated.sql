WITH named AS (SELECT f.id FROM functions f WHERE {function}),
own AS (SELECT function_id FROM function_code WHERE function_id IN named AND code NOT NULL)
SELECT function_id FROM own
-- A function whose samples are all in inlined copies is shown within those that hold them.
UNION SELECT symbol_id FROM frames
WHERE function_id IN named AND inlined AND NOT EXISTS (SELECT * FROM own)
