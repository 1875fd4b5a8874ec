CREATE TABLE baskets (user_id bigint NOT NULL PRIMARY KEY, items bigint NOT NULL, version integer NOT NULL DEFAULT 1);

CREATE TABLE coupons (id integer PRIMARY KEY AUTOINCREMENT, code varchar(16) NOT NULL UNIQUE, worth bigint NOT NULL, version bigint);

CREATE TABLE invoices (id integer PRIMARY KEY AUTOINCREMENT, total bigint NOT NULL, version bigint NOT NULL DEFAULT 1);
