CREATE TABLE accounts (
    id      bigint PRIMARY KEY,
    balance numeric(18, 2) NOT NULL CHECK (balance >= 0),
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE payments (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reference varchar(64) NOT NULL UNIQUE,
    amount    numeric(18, 2) NOT NULL
);

-- Each entry has its account's balance after it.
CREATE TABLE entries (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment_id bigint NOT NULL,
    account_id bigint NOT NULL,
    amount     numeric(18, 2) NOT NULL,
    balance    numeric(18, 2) NOT NULL
);
