-- diff --fail-above: the largest growth that is not noise, of a function or of the whole.
WITH
{whole_change}
SELECT coalesce(function, '[unknown]'), {by}_change_percent FROM changes WHERE NOT {by}_noise
UNION ALL
SELECT 'the whole profile', percent FROM whole_change WHERE NOT noise
ORDER BY 2 DESC
LIMIT 1;
