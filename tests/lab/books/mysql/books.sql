CREATE TABLE funds (
    id      bigint NOT NULL PRIMARY KEY,
    label   varchar(16) NOT NULL DEFAULT 'none',
    balance decimal(12, 2) NOT NULL DEFAULT 0 CHECK (balance >= 0),
    moves   integer NOT NULL DEFAULT 0 CHECK (moves BETWEEN -3 AND 1000000),
    version bigint NOT NULL DEFAULT 1
);

-- A room keeps the server's default collation, which ignores letter case.
CREATE TABLE shelves (
    room   char(8) NOT NULL,
    place  integer NOT NULL,
    items  integer NOT NULL DEFAULT 0,
    worth  decimal(20, 5) NOT NULL DEFAULT 0,
    writes integer NOT NULL DEFAULT 0,
    gone   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (room, place)
);

CREATE TABLE transfers (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, reference varchar(40) NOT NULL UNIQUE, amount decimal(12, 2) NOT NULL);

CREATE TABLE postings (
    id          bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    transfer_id bigint,
    fund_id     bigint NOT NULL,
    amount      decimal(12, 2) NOT NULL,
    balance     decimal(12, 2) NOT NULL
);
