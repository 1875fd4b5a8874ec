CREATE TABLE wallets (
    tenant  bigint NOT NULL,
    id      bigint NOT NULL,
    handle  varchar(20) NOT NULL,
    balance decimal(12, 2) NOT NULL DEFAULT 0,
    seen    datetime(6),
    version bigint NOT NULL DEFAULT 1,
    PRIMARY KEY (tenant, id),
    UNIQUE KEY wallets_handle (tenant, handle)
);

CREATE TABLE chores (
    tenant bigint NOT NULL,
    id     bigint NOT NULL,
    wallet bigint NOT NULL DEFAULT 0,
    state  varchar(8) NOT NULL DEFAULT 'ready',
    PRIMARY KEY (tenant, id),
    KEY chores_ready (tenant, state, id),
    KEY chores_any (state, id)
);

CREATE TABLE notes (tenant bigint NOT NULL, id bigint NOT NULL, wallet bigint NOT NULL, PRIMARY KEY (tenant, id));

CREATE TABLE stamps (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, tenant bigint NOT NULL, hits bigint NOT NULL DEFAULT 0);
