CREATE TABLE boxes (id bigint NOT NULL PRIMARY KEY, credit decimal_text(9, 2) NOT NULL DEFAULT '0.00', version bigint NOT NULL DEFAULT 1);
CREATE TABLE letters (id bigint NOT NULL PRIMARY KEY, box_id bigint NOT NULL, state varchar(8) NOT NULL DEFAULT 'ready', leased_until datetime);
