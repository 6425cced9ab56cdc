-- The end of the notice about stacks that are not whole, of which the heaviest have the status ?1.
-- perf2sql words that problem as "N% of [EVENT] stacks CAUSE, DETAILS; REMEDY". Its share and details are
-- of the whole recording, so they are left out. A uretprobe has no status of its own, and speaks
-- where nothing else does.
WITH problem AS (
  SELECT replace(substr(p.message, instr(p.message, ' stacks ') + 8),
                 ' in ' || coalesce(p.subject, '') || '; ', '; ') AS text
  FROM {db}problems p JOIN {db}recordings r ON r.id = p.recording_id
  WHERE {recordings} AND p.message GLOB '*% of*stacks *'
    AND CASE p.kind WHEN 'cut_stacks' THEN replace(p.subject, 'max_stack', 'too_deep')
                    WHEN 'no_frame_pointers' THEN 'no_frame_pointer'
                    WHEN 'skipped_callers' THEN 'gap' END IN (?1, 'uretprobe')
  ORDER BY p.subject IS 'uretprobe', p.count DESC LIMIT 1)
SELECT 'mostly they ' || coalesce(
  (SELECT substr(text, 1, instr(replace(text, ',', ';') || ';', ';') - 1) ||
          substr(text, instr(text || '; ', '; '))
   FROM problem),
  'have the status ' || ?1 || '; stacks.md in the manual has the remedy');
