CREATE TABLE clients (
    id         bigint NOT NULL PRIMARY KEY,
    balance    decimal(12, 2) NOT NULL DEFAULT 0,
    held       decimal(12, 2) NOT NULL DEFAULT 0,
    standing   enum('new', 'active') NOT NULL DEFAULT 'new',
    paid_at    datetime(6),
    updated_at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    version    bigint NOT NULL DEFAULT 1,
    CONSTRAINT covers_held CHECK (balance >= held)
);

CREATE TABLE client_entries (
    id         bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    client_id  bigint NOT NULL,
    amount     decimal(12, 2) NOT NULL,
    balance    decimal(12, 2) NOT NULL,
    created_at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
    FOREIGN KEY (client_id) REFERENCES clients (id)
);
