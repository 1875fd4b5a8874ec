CREATE TABLE accounts (
    id         bigint NOT NULL PRIMARY KEY,
    balance    decimal(18, 2) NOT NULL,
    held       decimal(18, 2) NOT NULL DEFAULT 0,
    status     enum('new', 'active') NOT NULL DEFAULT 'new',
    paid_at    datetime(6),
    updated_at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    version    bigint NOT NULL DEFAULT 1,
    CHECK (balance >= held)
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
    balance    decimal(18, 2) NOT NULL,
    FOREIGN KEY (payment_id) REFERENCES payments (id),
    FOREIGN KEY (account_id) REFERENCES accounts (id)
);
