-- Leases: two rows for each name, which must never be deleted. Part 0 is renewed, and part 1 fences the holder's writes.
CREATE TABLE IF NOT EXISTS sqlock_leases (
    id         bytea NOT NULL,
    part       smallint NOT NULL,
    name       bytea NOT NULL,
    origin     bytea NOT NULL,
    token      bigint NOT NULL DEFAULT 0,
    holder     bytea,
    expires_at timestamptz,
    writes     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (id, part)
);

COMMENT ON TABLE sqlock_leases IS 'sqlock format 2';

INSERT INTO sqlock_leases VALUES
    ('\xc20dea4d876b5b8fb0a1814b43017030cea6d4ac30b2d9ae71b404d2faba49b5', 0, '\x68656c64', '\xaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 3, '\x11111111111111111111111111111111', '2999-01-01 00:00:00', 0),
    ('\xc20dea4d876b5b8fb0a1814b43017030cea6d4ac30b2d9ae71b404d2faba49b5', 1, '\x68656c64', '\xaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 3, '\x11111111111111111111111111111111', NULL, 0),
    ('\xfa64ea1e82e1206f828ab2a02917c7e92accb98e3b95881a1b4ad52b914b66e3', 0, '\x65787069726564', '\xaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 41, '\x11111111111111111111111111111111', '2026-01-01 00:00:00', 0),
    ('\xfa64ea1e82e1206f828ab2a02917c7e92accb98e3b95881a1b4ad52b914b66e3', 1, '\x65787069726564', '\xaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', 41, '\x11111111111111111111111111111111', NULL, 0);
