CREATE TYPE clients_standing AS ENUM ('new', 'active');

CREATE TABLE clients (
    id         bigint PRIMARY KEY,
    balance    numeric(12, 2) NOT NULL DEFAULT 0,
    held       numeric(12, 2) NOT NULL DEFAULT 0,
    standing   clients_standing NOT NULL DEFAULT 'new',
    paid_at    timestamptz,
    updated_at timestamptz NOT NULL DEFAULT now(),
    version    bigint NOT NULL DEFAULT 1,
    CONSTRAINT covers_held CHECK (balance >= held)
);

CREATE FUNCTION stamp_client() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at = now(); RETURN NEW; END $$;
CREATE TRIGGER stamp BEFORE UPDATE ON clients FOR EACH ROW EXECUTE FUNCTION stamp_client();

CREATE TABLE client_entries (
    id         bigserial PRIMARY KEY,
    client_id  bigint NOT NULL REFERENCES clients (id),
    amount     numeric(12, 2) NOT NULL,
    balance    numeric(12, 2) NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
