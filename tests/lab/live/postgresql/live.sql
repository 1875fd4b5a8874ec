CREATE TABLE meters (
    id      bigint NOT NULL PRIMARY KEY,
    note    varchar(20) NOT NULL,
    taken   timestamp(0) NOT NULL,
    due     date NOT NULL,
    level   double precision NOT NULL,
    amount  decimal(12, 4) NOT NULL DEFAULT 0,
    share   decimal(30, 20) NOT NULL,
    terms   jsonb NOT NULL,
    notice  interval NOT NULL,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE tariffs (rate decimal(12, 2) NOT NULL PRIMARY KEY, note varchar(20) NOT NULL);

CREATE TABLE marks (
    id         bigint NOT NULL PRIMARY KEY,
    token      varchar(20) NOT NULL,
    hits       bigint NOT NULL DEFAULT 0,
    held_until timestamptz,
    created_at timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    CONSTRAINT marks_token UNIQUE (token)
);

CREATE TABLE slugs (slug varchar(20) NOT NULL PRIMARY KEY, owner varchar(20) NOT NULL DEFAULT 'nobody');
