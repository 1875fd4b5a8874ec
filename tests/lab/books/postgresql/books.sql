CREATE TABLE funds (
    id      bigint PRIMARY KEY,
    label   varchar(16) NOT NULL DEFAULT 'none',
    balance numeric(12, 2) NOT NULL DEFAULT 0 CHECK (balance >= 0),
    moves   integer NOT NULL DEFAULT 0 CHECK (moves BETWEEN -3 AND 1000000),
    version bigint NOT NULL DEFAULT 1
);

-- A room is padded with spaces, so it has several spellings.
CREATE TABLE shelves (
    room   char(8) NOT NULL,
    place  integer NOT NULL,
    items  integer NOT NULL DEFAULT 0,
    worth  numeric NOT NULL DEFAULT 0,
    writes integer NOT NULL DEFAULT 0,
    gone   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (room, place)
);

CREATE TABLE transfers (id bigserial PRIMARY KEY, reference varchar(40) NOT NULL UNIQUE, amount numeric(12, 2) NOT NULL);

CREATE TABLE postings (
    id          bigserial PRIMARY KEY,
    transfer_id bigint,
    fund_id     bigint NOT NULL,
    amount      numeric(12, 2) NOT NULL,
    balance     numeric(12, 2) NOT NULL
);
