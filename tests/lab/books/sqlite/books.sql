CREATE TABLE funds (
    id      bigint PRIMARY KEY,
    label   varchar(16) NOT NULL DEFAULT 'none',
    balance decimal_text(12, 2) NOT NULL DEFAULT '0.00' CHECK (CAST(balance AS REAL) >= 0),
    moves   integer NOT NULL DEFAULT 0 CHECK (moves BETWEEN -3 AND 1000000),
    version bigint NOT NULL DEFAULT 1
);

-- A room ignores letter case, so it has several spellings.
CREATE TABLE shelves (
    room   char(8) COLLATE NOCASE NOT NULL,
    place  integer NOT NULL,
    items  integer NOT NULL DEFAULT 0,
    worth  decimal_text(15, 5) NOT NULL DEFAULT '0.00000',
    writes integer NOT NULL DEFAULT 0,
    gone   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (room, place)
);

CREATE TABLE transfers (id integer PRIMARY KEY AUTOINCREMENT, reference varchar(40) NOT NULL UNIQUE, amount decimal_text(12, 2) NOT NULL);

CREATE TABLE postings (
    id          integer PRIMARY KEY AUTOINCREMENT,
    transfer_id bigint,
    fund_id     bigint NOT NULL,
    amount      decimal_text(12, 2) NOT NULL,
    balance     decimal_text(12, 2) NOT NULL
);
