WITH
before_side AS (
{before}),
after_side AS (
{after}),
-- Functions are matched by name. The module tells namesakes apart only if both sides have it, so
-- a program or library may be renamed between builds.
common_modules AS (SELECT module FROM before_side INTERSECT SELECT module FROM after_side),
-- Likewise the linkage name, which tells overloads apart but can change with a build.
common_linkage_names AS (
  SELECT linkage_name FROM before_side INTERSECT SELECT linkage_name FROM after_side),
-- Interpreted functions are matched by their file too: by its path if both sides have that, and else
-- by its base name, which is what the rtrim leaves out.
common_files AS (SELECT file FROM before_side INTERSECT SELECT file FROM after_side),
sides AS (
  SELECT *, CASE WHEN file IN common_files THEN file
                 ELSE substr(file, length(rtrim(file, replace(file, '/', ''))) + 1) END AS file_key
  FROM (SELECT 0 AS is_after, * FROM before_side UNION ALL SELECT 1, * FROM after_side)),
-- Lines move when a file is edited, so one tells namesakes apart only if both sides have one there.
common_lines AS (
  SELECT function || ' ' || file_key || ':' || line FROM sides WHERE line NOT NULL
  GROUP BY 1 HAVING min(is_after) < max(is_after)),
pairs AS (
  SELECT function, coalesce(max(CASE WHEN is_after THEN module END), max(module)) AS module,
         sum((NOT is_after) * self_samples) AS before_self_samples,
         sum(is_after * self_samples) AS after_self_samples,
         sum((NOT is_after) * self_period) AS before_self_period,
         sum(is_after * self_period) AS after_self_period,
         sum((NOT is_after) * total_samples) AS before_total_samples,
         sum(is_after * total_samples) AS after_total_samples,
         sum((NOT is_after) * total_period) AS before_total_period,
         sum(is_after * total_period) AS after_total_period,
         total(self_sampled * self_sampled / self_samples) AS self_variance,
         total(total_sampled * total_sampled / total_samples) AS total_variance,
         CASE WHEN min(linkage_name) = max(linkage_name) THEN min(linkage_name) END AS linkage_name,
         CASE WHEN min(file) = max(file) THEN min(file) ELSE file_key END AS file,
         CASE WHEN min(line) = max(line) THEN min(line) END AS line
  FROM sides
  GROUP BY function, CASE WHEN module IN common_modules THEN module END,
           CASE WHEN linkage_name IN common_linkage_names THEN linkage_name END, file_key,
           CASE WHEN function || ' ' || file_key || ':' || line IN common_lines THEN line END),
changed AS (
  SELECT *, after_self_period - before_self_period AS self_change,
         after_total_period - before_total_period AS total_change,
         sum(before_self_period) OVER () AS before_period,
         sum(after_self_period) OVER () AS after_period
  FROM pairs)
-- A change is noise if it is within three standard deviations.
SELECT *, 100.0 * self_change / {basis}_period AS self_change_percent,
       100.0 * total_change / {basis}_period AS total_change_percent,
       100.0 * before_self_period / before_period AS before_self_percent,
       100.0 * after_self_period / after_period AS after_self_percent,
       100.0 * before_total_period / before_period AS before_total_percent,
       100.0 * after_total_period / after_period AS after_total_percent,
       1.0 * self_change * self_change <= 9 * self_variance AS self_noise,
       1.0 * total_change * total_change <= 9 * total_variance AS total_noise
FROM changed
