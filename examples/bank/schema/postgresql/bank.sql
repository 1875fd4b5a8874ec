CREATE TYPE accounts_status AS ENUM ('new', 'active');

CREATE TABLE accounts (
    id         bigint PRIMARY KEY,
    balance    numeric(18, 2) NOT NULL,
    held       numeric(18, 2) NOT NULL DEFAULT 0,
    status     accounts_status NOT NULL DEFAULT 'new',
    paid_at    timestamptz,
    updated_at timestamptz NOT NULL DEFAULT now(),
    version    bigint NOT NULL DEFAULT 1,
    CHECK (balance >= held)
);

CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at = now(); RETURN NEW; END $$;
CREATE TRIGGER touch BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION touch();

CREATE TABLE payments (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reference varchar(64) NOT NULL UNIQUE,
    amount    numeric(18, 2) NOT NULL
);

-- Each entry has its account's balance after it.
CREATE TABLE entries (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment_id bigint NOT NULL REFERENCES payments (id),
    account_id bigint NOT NULL REFERENCES accounts (id),
    amount     numeric(18, 2) NOT NULL,
    balance    numeric(18, 2) NOT NULL
);
