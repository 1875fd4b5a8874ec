-- Leases: two rows for each name, which must never be deleted. Part 0 is renewed, and part 1 fences the holder's writes.
CREATE TABLE IF NOT EXISTS sqlock_leases (
    id         varbinary(32) NOT NULL,
    part       smallint NOT NULL,
    name       varbinary(1024) NOT NULL,
    origin     varbinary(16) NOT NULL,
    token      bigint NOT NULL DEFAULT 0,
    holder     varbinary(16),
    expires_at datetime(6),
    writes     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (id, part)
) ENGINE = InnoDB COMMENT = 'sqlock format 2';

INSERT INTO sqlock_leases VALUES
    (X'c20dea4d876b5b8fb0a1814b43017030cea6d4ac30b2d9ae71b404d2faba49b5', 0, X'68656c64', X'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 3, X'11111111111111111111111111111111', '2999-01-01 00:00:00', 0),
    (X'c20dea4d876b5b8fb0a1814b43017030cea6d4ac30b2d9ae71b404d2faba49b5', 1, X'68656c64', X'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 3, X'11111111111111111111111111111111', NULL, 0),
    (X'fa64ea1e82e1206f828ab2a02917c7e92accb98e3b95881a1b4ad52b914b66e3', 0, X'65787069726564', X'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 41, X'11111111111111111111111111111111', '2026-01-01 00:00:00', 0),
    (X'fa64ea1e82e1206f828ab2a02917c7e92accb98e3b95881a1b4ad52b914b66e3', 1, X'65787069726564', X'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 41, X'11111111111111111111111111111111', NULL, 0);
