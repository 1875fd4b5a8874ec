package interleave

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	core "github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/tests/harness"
)

// shopSchema has serial ids, UUIDs, fine and coarse clocks, foreign keys, triggers, and rows of its own.
func (s site) shopSchema() string {
	return s.pick(`
		CREATE TABLE products (id serial PRIMARY KEY, stock int NOT NULL, updated_at timestamptz NOT NULL DEFAULT now());
		CREATE TABLE orders (
			id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, token uuid NOT NULL UNIQUE, buyer text NOT NULL,
			product_id int NOT NULL REFERENCES products, created_at timestamptz(0) NOT NULL);
		CREATE TABLE order_lines (id serial PRIMARY KEY, order_id bigint NOT NULL REFERENCES orders DEFERRABLE INITIALLY DEFERRED);
		CREATE TABLE history (id serial PRIMARY KEY, what text NOT NULL, at timestamptz NOT NULL DEFAULT clock_timestamp());
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			NEW.updated_at = now(); INSERT INTO history (what) VALUES (TG_OP); RETURN NEW; END $$;
		CREATE TRIGGER note BEFORE INSERT OR UPDATE ON products FOR EACH ROW EXECUTE FUNCTION note();
		CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'history is kept'; END $$;
		CREATE TRIGGER keep BEFORE DELETE ON history FOR EACH ROW EXECUTE FUNCTION keep();
		INSERT INTO products (stock) VALUES (50);`, `
		CREATE TABLE products (id int AUTO_INCREMENT PRIMARY KEY, stock int NOT NULL, updated_at timestamp DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
		CREATE TABLE orders (
			id bigint AUTO_INCREMENT PRIMARY KEY, token char(36) NOT NULL UNIQUE, buyer text NOT NULL,
			product_id int NOT NULL, created_at datetime NOT NULL, FOREIGN KEY (product_id) REFERENCES products (id));
		CREATE TABLE order_lines (id int AUTO_INCREMENT PRIMARY KEY, order_id bigint NOT NULL, FOREIGN KEY (order_id) REFERENCES orders (id));
		CREATE TABLE history (id int AUTO_INCREMENT PRIMARY KEY, what text NOT NULL, at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6));
		CREATE TRIGGER note_insert BEFORE INSERT ON products FOR EACH ROW INSERT INTO history (what) VALUES ('INSERT');
		CREATE TRIGGER note_update BEFORE UPDATE ON products FOR EACH ROW INSERT INTO history (what) VALUES ('UPDATE');
		CREATE TRIGGER keep_history BEFORE DELETE ON history FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'history is kept';
		INSERT INTO products (stock) VALUES (50);`)
}

// The id is the one that Setup's row gets from the counter.
const (
	oneItemLeft = "INSERT INTO products (stock) VALUES (1)"
	lastItem    = 2
)

type (
	Product struct{ ID, Stock int }
	Order   struct {
		ID           int64
		Token, Buyer string
		ProductID    int
		CreatedAt    time.Time
		Lines        []OrderLine
	}
	OrderLine struct{ ID, OrderID int64 }
)

func (s site) buyWithGORM(buyer string, mended bool) actor {
	return func(ctx context.Context, pool *sql.DB) error {
		dialect := gormmysql.New(gormmysql.Config{Conn: pool})
		if s.postgres() {
			dialect = gormpostgres.New(gormpostgres.Config{Conn: pool})
		}
		db, err := gorm.Open(dialect, &gorm.Config{Logger: logger.Discard})
		if err != nil {
			return err
		}
		return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			reader, product := tx, Product{}
			if mended {
				reader = tx.Clauses(clause.Locking{Strength: "UPDATE"})
			}
			if err := reader.First(&product, lastItem).Error; err != nil { // GORM's read
				return err
			}
			if product.Stock == 0 {
				return errRefused
			}
			if err := tx.Model(&product).Update("stock", product.Stock-1).Error; err != nil { // GORM's write
				return err
			}
			return tx.Create(&Order{Token: uuid.NewString(), Buyer: buyer, ProductID: lastItem, Lines: []OrderLine{{}}}).Error
		})
	}
}

// orderOnceWithSQLX allows one order for each product.
func (s site) orderOnceWithSQLX(buyer string, mended bool) actor {
	return func(ctx context.Context, pool *sql.DB) error {
		tx, err := sqlx.NewDb(pool, s.Driver).BeginTxx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		var id, orders int
		if mended {
			if err := tx.GetContext(ctx, &id, tx.Rebind("SELECT id FROM products WHERE id = ? FOR UPDATE"), lastItem); err != nil {
				return err
			}
		}
		if err := tx.GetContext(ctx, &orders, tx.Rebind("SELECT count(*) FROM orders WHERE product_id = ?"), lastItem); err != nil { // sqlx's read
			return err
		}
		if orders > 0 {
			return errRefused
		}
		const insert = "INSERT INTO orders (token, buyer, product_id, created_at) VALUES (:token, :buyer, :productid, :createdat)"
		if _, err := tx.NamedExecContext(ctx, insert, Order{Token: uuid.NewString(), Buyer: buyer, ProductID: lastItem, CreatedAt: time.Now()}); err != nil { // sqlx's write
			return err
		}
		return tx.Commit()
	}
}

// buyWithNoTransaction gives its rows ids in another order than any serial run does.
func (s site) buyWithNoTransaction(buyer string, mended bool) actor {
	return func(ctx context.Context, db *sql.DB) error {
		var stock int
		if err := db.QueryRowContext(ctx, "SELECT stock FROM products WHERE id = 1").Scan(&stock); err != nil { // plain SQL's read
			return err
		}
		update, args := "UPDATE products SET stock = ? WHERE id = 1", []any{stock - 1}
		if mended {
			update, args = "UPDATE products SET stock = stock - 1 WHERE id = 1", nil
		}
		if _, err := db.ExecContext(ctx, s.sql(update), args...); err != nil { // plain SQL's write
			return err
		}
		_, err := db.ExecContext(ctx, s.sql("INSERT INTO orders (token, buyer, product_id, created_at) VALUES (?, ?, 1, now())"), uuid.NewString(), buyer)
		return err
	}
}

func (s site) projects(mended bool) map[string]scenario {
	all := map[string]scenario{}
	for name, buy := range map[string]func(string, bool) actor{"GORM": s.buyWithGORM, "sqlx": s.orderOnceWithSQLX, "plain SQL": s.buyWithNoTransaction} {
		one := s.scenario(s.shopSchema(), buy("ann", mended), buy("bob", mended))
		one.Setup = script(oneItemLeft)
		all[name] = one
	}
	return all
}

func TestEachRacyProjectFailsAtItsTwoLinesAndItsTwinPasses(t *testing.T) {
	on(t, standardTargets, func(s site) {
		for name, racy := range s.projects(false) {
			requireBlames(s, requireRace(s, racy), "projects_test.go", name+"'s read", name+"'s write")
		}
		for name, mended := range s.projects(true) {
			require.Subset(s, requireSafe(s, mended).LeftOut, []string{"orders.id", "orders.token"}, name)
		}
	})
}

func TestRepeatsGiveTheSameSchedules(t *testing.T) {
	on(t, harness.Heavy(t, standardTargets), func(s site) {
		// On InnoDB, what these lock depends on the rows that earlier schedules have deleted.
		lookThenInsert := statements("SELECT 1 FROM accounts WHERE id = 5 FOR UPDATE", "INSERT INTO accounts VALUES (5, 0)")
		all := []scenario{s.scenario(accounts, lookThenInsert, lookThenInsert)}
		repeats := 4
		if harness.Thorough() {
			repeats = 20
			for _, mended := range []bool{false, true} {
				all = slices.AppendSeq(all, maps.Values(s.projects(mended)))
			}
		}
		for _, one := range all {
			var first []string
			for range repeats {
				result, err := core.Run(s.Context(), core.Scenario[*sql.DB](one), core.Patience)
				require.NoError(s, err)
				require.Empty(s, result.Gaps)
				if first == nil {
					first = result.Tried
				}
				require.Equal(s, first, result.Tried)
			}
		}
	})
}
