CREATE TABLE accounts (
    id         bigint PRIMARY KEY,
    balance    decimal_text(15, 2) NOT NULL,
    held       decimal_text(15, 2) NOT NULL DEFAULT '0.00',
    status     text NOT NULL DEFAULT 'new',
    paid_at    datetime,
    updated_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP,
    version    bigint NOT NULL DEFAULT 1,
    CHECK (CAST(balance AS REAL) >= CAST(held AS REAL))
);

CREATE TRIGGER touch AFTER UPDATE ON accounts BEGIN UPDATE accounts SET updated_at = CURRENT_TIMESTAMP WHERE id = NEW.id; END;

CREATE TABLE payments (
    id        integer PRIMARY KEY AUTOINCREMENT,
    reference varchar(64) NOT NULL UNIQUE,
    amount    decimal_text(15, 2) NOT NULL
);

-- Each entry has its account's balance after it.
CREATE TABLE entries (
    id         integer PRIMARY KEY AUTOINCREMENT,
    payment_id bigint NOT NULL REFERENCES payments (id),
    account_id bigint NOT NULL REFERENCES accounts (id),
    amount     decimal_text(15, 2) NOT NULL,
    balance    decimal_text(15, 2) NOT NULL
);
