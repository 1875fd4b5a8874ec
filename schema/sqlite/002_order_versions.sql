-- A version added to a table in use. Older rows keep NULL, which counts as 0.
ALTER TABLE orders ADD COLUMN version INTEGER;
