CREATE TYPE wallets_kind AS ENUM ('plain', 'gold');

CREATE TABLE holders (id bigint PRIMARY KEY);

CREATE TABLE wallets (
    id        bigint PRIMARY KEY,
    balance   numeric(10, 2) NOT NULL DEFAULT 0,
    credit    numeric(5, 2) NOT NULL DEFAULT 5,
    owed      numeric(4, 1),
    units     integer NOT NULL DEFAULT 0,
    capped    integer NOT NULL DEFAULT 0 CHECK (capped <= 50),
    base      smallint NOT NULL DEFAULT 0,
    doubled   smallint GENERATED ALWAYS AS (base * 2) STORED,
    note      varchar(8) NOT NULL DEFAULT 'none',
    code      char(4) NOT NULL DEFAULT 'code',
    kind      wallets_kind NOT NULL DEFAULT 'plain',
    seen      timestamp(0) NOT NULL DEFAULT '2030-01-01',
    handle    varchar(16) UNIQUE,
    holder_id bigint REFERENCES holders (id),
    version   bigint NOT NULL DEFAULT 1
);

CREATE TABLE purses (id bigint PRIMARY KEY, balance numeric(12, 2) NOT NULL, units integer NOT NULL DEFAULT 0);

CREATE TABLE firings (id serial PRIMARY KEY, row_id bigint NOT NULL, what varchar(200) NOT NULL);

CREATE TABLE invoice_lines (invoice bigint NOT NULL, place integer NOT NULL DEFAULT 1, label text NOT NULL, PRIMARY KEY (invoice, place));

CREATE TYPE visits_kind AS ENUM ('plain', 'gold');

CREATE TABLE visits (id bigint PRIMARY KEY, kind visits_kind NOT NULL, seen timestamp NOT NULL, note text NOT NULL, score double precision NOT NULL);
