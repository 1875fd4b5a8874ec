CREATE TABLE accounts (
    id      bigint NOT NULL PRIMARY KEY,
    balance decimal(18, 2) NOT NULL CHECK (balance >= 0),
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE payments (
    id        bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    reference varchar(64) NOT NULL UNIQUE,
    amount    decimal(18, 2) NOT NULL
);

-- Each entry has its account's balance after it.
CREATE TABLE entries (
    id         bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    payment_id bigint NOT NULL,
    account_id bigint NOT NULL,
    amount     decimal(18, 2) NOT NULL,
    balance    decimal(18, 2) NOT NULL
);
