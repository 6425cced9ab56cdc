      -- The stacks that hold the function.
      SELECT k.id FROM {db}stack_rows k CROSS JOIN json_each(k.frame_ids) j
      WHERE j.value IN (SELECT a.id FROM {db}frames a JOIN {db}functions f ON f.id = a.function_id
                        WHERE {function})
