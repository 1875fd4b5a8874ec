-- Named locks. Each name maps to one of these rows, which must all exist and never be deleted.
CREATE TABLE IF NOT EXISTS sqlock_locks (
    slot  integer NOT NULL PRIMARY KEY,
    turns bigint NOT NULL DEFAULT 0
) ENGINE = InnoDB COMMENT = 'sqlock format 1';

INSERT IGNORE INTO sqlock_locks (slot)
WITH RECURSIVE half (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM half WHERE n < 511)
SELECT upper_half.n * 512 + lower_half.n FROM half AS upper_half, half AS lower_half ORDER BY 1;
