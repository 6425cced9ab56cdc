-- What line_hits.sql gives, from the table that tree/sum_lines.c made. Frame 0 stands for the whole.
whole AS (SELECT samples, period FROM {sums} WHERE frame_id = 0),
hits AS (
  SELECT a.owner, a.file, a.line, a.address, h.own, h.samples, h.period,
         a.function_id AS least_id, a.function_id AS greatest_id
  FROM {sums} h JOIN places a ON a.id = h.frame_id)
