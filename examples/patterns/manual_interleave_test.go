package patterns

import (
	"context"
	"database/sql"
	"testing"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/sqlocktest"
)

func TestTwoBuyersCannotBothTakeTheLastItem(t *testing.T) {
	statement := func(text string) func(context.Context, *sql.DB) error {
		return func(ctx context.Context, db *sql.DB) error {
			_, err := db.ExecContext(ctx, text)
			return err
		}
	}
	migrate := statement("CREATE TABLE items (id int PRIMARY KEY, stock int NOT NULL CHECK (stock >= 0))")
	oneItemLeft, buy := statement("INSERT INTO items VALUES (1, 1)"), statement("UPDATE items SET stock = stock - 1 WHERE id = 1")
	for _, server := range must(scratch.Servers()) {
		driverName, dsn := server.Driver(), server.DSN
		sqlocktest.Interleave(t, sqlocktest.Scenario[*sql.DB]{
			Server: sqlocktest.OnSQL(driverName, dsn), // or pgxtest.OnPool(dsn), for a *pgxpool.Pool
			Schema: migrate,                           // once, in a new database
			Setup:  oneItemLeft,                       // before each schedule
			Actors: []func(context.Context, *sql.DB) error{buy, buy},
		})
	}
}
