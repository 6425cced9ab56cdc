-- The heading of diff: how the whole profile changed.
WITH
{whole_change}
SELECT was, now, percent, noise FROM whole_change;
