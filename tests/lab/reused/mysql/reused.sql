CREATE TABLE baskets (user_id bigint NOT NULL PRIMARY KEY, items bigint NOT NULL, version integer NOT NULL DEFAULT 1);

CREATE TABLE coupons (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, code varchar(16) NOT NULL UNIQUE, worth bigint NOT NULL, version bigint);

CREATE TABLE invoices (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, total bigint NOT NULL, version bigint NOT NULL DEFAULT 1);
