CREATE TABLE readers (
    id      bigint PRIMARY KEY,
    card    text NOT NULL UNIQUE,
    email   text NOT NULL,
    credit  bigint NOT NULL DEFAULT 0,
    stars   bigint NOT NULL DEFAULT 0 CHECK (stars >= 0),
    trusted boolean NOT NULL DEFAULT false,
    keeper  boolean NOT NULL DEFAULT false
);
CREATE TABLE titles (id bigint PRIMARY KEY, name text NOT NULL, copies bigint NOT NULL, version bigint NOT NULL DEFAULT 1);
CREATE TABLE loans (
    id        bigserial PRIMARY KEY,
    reader_id bigint NOT NULL REFERENCES readers ON DELETE CASCADE,
    title_id  bigint NOT NULL REFERENCES titles
);
CREATE TABLE gifts (id bigint PRIMARY KEY, amount bigint NOT NULL);
CREATE TABLE receipts (id bigserial PRIMARY KEY, reader_id bigint NOT NULL, number bigint NOT NULL);
