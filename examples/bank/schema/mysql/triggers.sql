-- sqlc cannot parse MySQL's triggers, so sqlc.yaml leaves this file out.
CREATE TRIGGER touch BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.updated_at = NOW(6);
