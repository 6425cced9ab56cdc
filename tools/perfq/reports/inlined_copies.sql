-- The notice that a FUNC has copies within other sampled functions.
SELECT printf('%s is inlined into %s%s', min(function),
              group_concat(symbol, ', '),
              CASE WHEN min(symbol_id IN ({annotated})) THEN ', which is listed whole'
                   ELSE '; annotate those too' END)
FROM (SELECT a.function, a.symbol, a.symbol_id FROM frames a
      WHERE a.inlined AND a.function_id IN (SELECT f.id FROM functions f WHERE {function})
        AND a.symbol_id IN (SELECT function_id FROM function_code) AND a.symbol_id <> a.function_id
      GROUP BY a.symbol_id LIMIT 5)
GROUP BY 'all'
