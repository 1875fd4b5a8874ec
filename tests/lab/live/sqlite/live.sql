CREATE TABLE meters (
    id      bigint NOT NULL PRIMARY KEY,
    note    varchar(20) NOT NULL,
    taken   datetime NOT NULL,
    due     date NOT NULL,
    level   double precision NOT NULL,
    amount  decimal_text(12, 4) NOT NULL DEFAULT '0.0000',
    share   decimal(30, 20) NOT NULL,
    terms   json NOT NULL,
    notice  integer NOT NULL,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE tariffs (rate decimal_text(12, 2) NOT NULL PRIMARY KEY, note varchar(20) NOT NULL);

CREATE TABLE marks (
    id         bigint NOT NULL PRIMARY KEY,
    token      varchar(20) NOT NULL,
    hits       bigint NOT NULL DEFAULT 0,
    held_until datetime,
    created_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP,
    CONSTRAINT marks_token UNIQUE (token)
);

CREATE TABLE slugs (slug varchar(20) NOT NULL PRIMARY KEY, owner varchar(20) NOT NULL DEFAULT 'nobody');
