CREATE TABLE accounts (
    id      bigint PRIMARY KEY,
    owner   text NOT NULL DEFAULT '',
    balance bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE audits (note text PRIMARY KEY, account_id bigint);

CREATE TABLE tallies (id bigint PRIMARY KEY, hits integer NOT NULL DEFAULT 0, label text NOT NULL DEFAULT '');

CREATE TABLE "Order Lines" (
    "Key"       text PRIMARY KEY,
    "select"    text,
    "a""b`c?$1" integer NOT NULL DEFAULT 7,
    "Rev"       smallint NOT NULL
);

CREATE TABLE blobs (id blob PRIMARY KEY, body blob NOT NULL, extra blob, weight double precision, version bigint);

CREATE TABLE rates (level decimal_text(15, 2) PRIMARY KEY, label text NOT NULL);

CREATE TABLE tickets (id integer PRIMARY KEY AUTOINCREMENT, open boolean NOT NULL DEFAULT true);

CREATE TABLE gauges (
    id     bigint PRIMARY KEY,
    small  smallint NOT NULL DEFAULT 0,
    medium integer,
    large  bigint NOT NULL DEFAULT 0,
    level  integer NOT NULL DEFAULT 0,
    lives  integer NOT NULL DEFAULT 0
);

CREATE TABLE documents (
    id       bigint PRIMARY KEY,
    tenant   integer NOT NULL,
    title    text UNIQUE,
    views    integer,
    checksum integer NOT NULL DEFAULT 0,
    edits    integer NOT NULL DEFAULT 0,
    gone     boolean NOT NULL DEFAULT false,
    version  bigint NOT NULL DEFAULT 1
);

CREATE TABLE phrases (id text PRIMARY KEY, body text);

CREATE TABLE tasks (
    id      bigint PRIMARY KEY,
    queue   text NOT NULL,
    a       integer NOT NULL,
    b       integer NOT NULL,
    tries   integer NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1
);
