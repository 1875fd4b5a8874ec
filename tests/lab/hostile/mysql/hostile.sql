CREATE TABLE holders (id bigint NOT NULL PRIMARY KEY);

CREATE TABLE wallets (
    id        bigint NOT NULL PRIMARY KEY,
    balance   decimal(10, 2) NOT NULL DEFAULT 0,
    credit    decimal(5, 2) NOT NULL DEFAULT 5,
    owed      decimal(4, 1),
    units     integer NOT NULL DEFAULT 0,
    capped    integer NOT NULL DEFAULT 0,
    base      smallint NOT NULL DEFAULT 0,
    doubled   smallint GENERATED ALWAYS AS (base * 2) STORED,
    note      varchar(8) NOT NULL DEFAULT 'none',
    code      char(4) NOT NULL DEFAULT 'code',
    kind      enum('plain', 'gold') NOT NULL DEFAULT 'plain',
    seen      datetime NOT NULL DEFAULT '2030-01-01',
    handle    varchar(16) UNIQUE,
    holder_id bigint,
    version   bigint NOT NULL DEFAULT 1,
    CONSTRAINT within_cap CHECK (capped <= 50),
    FOREIGN KEY (holder_id) REFERENCES holders (id)
);

CREATE TABLE purses (id bigint NOT NULL PRIMARY KEY, balance decimal(12, 2) NOT NULL, units integer NOT NULL DEFAULT 0);

CREATE TABLE firings (id integer NOT NULL AUTO_INCREMENT PRIMARY KEY, row_id bigint NOT NULL, what varchar(200) NOT NULL);

CREATE TABLE invoice_lines (invoice bigint NOT NULL, place integer NOT NULL DEFAULT 1, label text NOT NULL, PRIMARY KEY (invoice, place));

CREATE TABLE visits (id bigint NOT NULL PRIMARY KEY, kind enum('plain', 'gold') NOT NULL, seen datetime NOT NULL, note text NOT NULL, score double NOT NULL);
