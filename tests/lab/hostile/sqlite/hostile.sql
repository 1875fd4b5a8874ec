CREATE TABLE holders (id bigint PRIMARY KEY);

CREATE TABLE wallets (
    id        bigint PRIMARY KEY,
    balance   decimal_text(10, 2) NOT NULL DEFAULT '0.00',
    credit    decimal_text(5, 2) NOT NULL DEFAULT '5.00',
    owed      decimal_text(4, 1),
    units     integer NOT NULL DEFAULT 0,
    capped    integer NOT NULL DEFAULT 0 CHECK (capped <= 50),
    base      smallint NOT NULL DEFAULT 0 CHECK (base BETWEEN -16384 AND 16383),
    doubled   smallint GENERATED ALWAYS AS (base * 2) STORED,
    note      varchar(8) NOT NULL DEFAULT 'none' CHECK (length(note) <= 8),
    code      char(4) NOT NULL DEFAULT 'code',
    kind      text NOT NULL DEFAULT 'plain' CHECK (kind IN ('plain', 'gold')),
    seen      datetime NOT NULL DEFAULT '2030-01-01',
    handle    varchar(16) UNIQUE,
    holder_id bigint REFERENCES holders (id),
    version   bigint NOT NULL DEFAULT 1
);

CREATE TABLE purses (id bigint PRIMARY KEY, balance decimal_text(12, 2) NOT NULL, units integer NOT NULL DEFAULT 0);

CREATE TABLE firings (id integer PRIMARY KEY AUTOINCREMENT, row_id bigint NOT NULL, what varchar(200) NOT NULL);

CREATE TABLE invoice_lines (invoice bigint NOT NULL, place integer NOT NULL DEFAULT 1, label text NOT NULL, PRIMARY KEY (invoice, place));

CREATE TABLE visits (id bigint PRIMARY KEY, kind text NOT NULL, seen timestamp NOT NULL, note text NOT NULL, score double precision NOT NULL);
