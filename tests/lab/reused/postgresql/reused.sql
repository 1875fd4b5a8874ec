CREATE TABLE baskets (user_id bigint NOT NULL PRIMARY KEY, items bigint NOT NULL, version integer NOT NULL DEFAULT 1);

CREATE TABLE coupons (id bigserial PRIMARY KEY, code varchar(16) NOT NULL UNIQUE, worth bigint NOT NULL, version bigint);

CREATE TABLE invoices (id bigserial PRIMARY KEY, total bigint NOT NULL, version bigint NOT NULL DEFAULT 1);
