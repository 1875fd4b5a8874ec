CREATE TABLE clients (
    id         bigint PRIMARY KEY,
    balance    decimal_text(12, 2) NOT NULL DEFAULT '0.00',
    held       decimal_text(12, 2) NOT NULL DEFAULT '0.00',
    standing   text NOT NULL DEFAULT 'new',
    paid_at    datetime,
    updated_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP,
    version    bigint NOT NULL DEFAULT 1,
    CONSTRAINT covers_held CHECK (CAST(balance AS REAL) >= CAST(held AS REAL))
);

CREATE TRIGGER stamp AFTER UPDATE ON clients BEGIN UPDATE clients SET updated_at = strftime('%Y-%m-%d %H:%M:%f', 'now') WHERE id = NEW.id; END;

CREATE TABLE client_entries (
    id         integer PRIMARY KEY AUTOINCREMENT,
    client_id  bigint NOT NULL REFERENCES clients (id),
    amount     decimal_text(12, 2) NOT NULL,
    balance    decimal_text(12, 2) NOT NULL,
    created_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP
);
