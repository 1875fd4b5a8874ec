-- This has a file of its own, since sqlc cannot parse it.
CREATE TRIGGER stamp BEFORE UPDATE ON clients FOR EACH ROW SET NEW.updated_at = NOW(6);
