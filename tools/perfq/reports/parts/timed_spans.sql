-- A call that ends by a jump to another function has a time as far as that, and a row of its own.
timed_spans AS (
  SELECT p.name, p.status, p.on_cpu_ns, p.off_cpu_ns,
         CASE p.status WHEN 'tail_call' THEN p.at_least_ns ELSE p.duration_ns END AS duration_ns
  FROM spans p
  WHERE {spans})
