      -- The chosen spans, and all that lie in them.
      WITH RECURSIVE within (id) AS (
        SELECT p.id FROM {db}spans p WHERE {chosen_spans}
        UNION
        SELECT c.id FROM within CROSS JOIN {db}spans c ON c.parent_id = within.id)
      SELECT id FROM within
