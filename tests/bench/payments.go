package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/lab/gen/usual"
)

// A payment moves 1.00 between two funds and 0.01 to the fee fund, inserts a posting
// with the new balance for each of the three, and stores an idempotency key.

const (
	funds          = 10_000
	fees, heldFund = 0, funds + 1
	opening        = 1_000_000

	handPayment       = "hand-written transaction"
	procedurePayment  = "stored procedure"
	combinedPayment   = "sqlock CombinedTx"
	referencedPayment = "sqlock CombinedTx, no duplicates"
	duplicatePayment  = "sqlock CombinedTx, 1 in 100 a duplicate"
	heldPayment       = "sqlock CombinedTx, 1 in 1,000 names it"
)

var (
	payments = work{total: fmt.Sprintf(`SELECT CASE WHEN (SELECT sum(balance) FROM funds) = %d AND balance = COALESCE((SELECT balance FROM postings WHERE fund_id = 0 ORDER BY id DESC LIMIT 1), 0)
		THEN round(100 * balance) END FROM funds WHERE id = 0`, heldFund*opening)}
	paymentsBesideHeldRow = work{prepare: holdFund, total: payments.total}
	usualPayments         = work{total: toClients.Replace(payments.total)}
	auditedPayments       = work{total: payments.total, prepare: altering(
		`CREATE FUNCTION log_fund() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO fund_log VALUES (NEW.id, OLD.balance, NEW.balance); RETURN NULL; END $$;
		CREATE TRIGGER log_fund AFTER UPDATE ON funds FOR EACH ROW EXECUTE FUNCTION log_fund()`, "DROP FUNCTION log_fund CASCADE",
		"CREATE TRIGGER log_fund AFTER UPDATE ON funds FOR EACH ROW INSERT INTO fund_log VALUES (NEW.id, OLD.balance, NEW.balance)", "DROP TRIGGER log_fund")}
	restrictedPayments = work{total: payments.total, rowsOnly: true, prepare: altering(
		"ALTER TABLE funds ENABLE ROW LEVEL SECURITY; CREATE POLICY open_only ON funds USING (label <> 'closed')",
		"DROP POLICY open_only ON funds; ALTER TABLE funds DISABLE ROW LEVEL SECURITY", "DO 0", "DO 0")}
)

// toClients turns SQL on the funds into SQL on the usual table.
var toClients = strings.NewReplacer("funds", "clients", "postings", "client_entries", "fund_id", "client_id")

func altering(postgres, undoPostgres, mysql, undoMySQL string) func(context.Context, *venue) (func(), error) {
	return func(ctx context.Context, v *venue) (end func(), _ error) {
		change, undo := mysql, undoMySQL
		if v.dialect == sqlock.PostgreSQL {
			change, undo = postgres, undoPostgres
		}
		return func() { _ = v.owner.Run(ctx, undo) }, v.owner.Run(ctx, change)
	}
}

func holdFund(ctx context.Context, v *venue) (end func(), _ error) {
	tx, err := v.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	return func() { _ = tx.Rollback() }, errorOf(tx.ExecContext(ctx, v.bind("SELECT * FROM funds WHERE id = ? FOR UPDATE"), heldFund))
}

type move struct {
	fund   int64
	amount string
}

func (m move) isPayer() bool { return m.amount[0] == '-' }

// movesFrom returns a payment's, in an order that cannot deadlock and has the hot row last.
func movesFrom(from int64) []move {
	to := 1 + (from+mathrand.Int64N(funds-1))%funds
	if from < to {
		return []move{{from, "-1.01"}, {to, "1.00"}, {fees, "0.01"}}
	}
	return []move{{to, "1.00"}, {from, "-1.01"}, {fees, "0.01"}}
}

// newToken returns what sqlock stores for a key, so that every contender writes the same.
func newToken() (token, nonce []byte) {
	sum := sha256.Sum256([]byte(rand.Text()))
	return sum[:], sum[:16]
}

// A ledgerSQL is a payment's statements on one engine.
type ledgerSQL struct {
	key, move, post, procedure, call string
	// debit is set if the payer has an UPDATE of its own. It takes a time first.
	debit string
}

// onClients returns the statements for the usual table, where the payer also gets a time and an enum.
func (text ledgerSQL) onClients(debit string) ledgerSQL {
	return ledgerSQL{key: text.key, move: toClients.Replace(text.move), post: toClients.Replace(text.post), debit: debit}
}

var (
	postgresClients = postgresLedger.onClients(`UPDATE clients SET paid_at = $1, standing = 'active', balance = balance + $2,
		version = version + 1 WHERE id = $3 RETURNING balance::text`)
	mysqlClients = mysqlLedger.onClients(`UPDATE clients SET paid_at = ?, standing = 'active', balance = balance + CAST(? AS DECIMAL(12, 2)),
		version = version + 1 WHERE id = ?`)
)

// update returns the statement for one move.
func (text ledgerSQL) update(m move) (query string, args []any) {
	if text.debit != "" && m.isPayer() {
		return text.debit, []any{time.Now(), m.amount, m.fund}
	}
	return text.move, []any{m.amount, m.fund}
}

var postgresLedger = ledgerSQL{
	key:  "INSERT INTO sqlock_ledger (token, nonce, created_at) VALUES ($1, $2, clock_timestamp()) ON CONFLICT DO NOTHING",
	move: "UPDATE funds SET balance = balance + $1, version = version + 1 WHERE id = $2 RETURNING balance::text",
	post: "INSERT INTO postings (fund_id, amount, balance) VALUES ($1, $2, $3), ($4, $5, $6), ($7, $8, $9)",
	procedure: `CREATE PROCEDURE pay(t bytea, n bytea, a bigint, x numeric, b bigint, y numeric) LANGUAGE plpgsql AS $$
		DECLARE left_a numeric; left_b numeric; collected numeric; BEGIN
		INSERT INTO sqlock_ledger (token, nonce, created_at) VALUES (t, n, clock_timestamp());
		UPDATE funds SET balance = balance + x, version = version + 1 WHERE id = a RETURNING balance INTO left_a;
		UPDATE funds SET balance = balance + y, version = version + 1 WHERE id = b RETURNING balance INTO left_b;
		UPDATE funds SET balance = balance + 0.01, version = version + 1 WHERE id = 0 RETURNING balance INTO collected;
		INSERT INTO postings (fund_id, amount, balance) VALUES (a, x, left_a), (b, y, left_b), (0, 0.01, collected);
		END $$`,
	call: "CALL pay($1, $2, $3, $4, $5, $6)",
}

const mysqlPosting = "(%[1]s, %[2]s, (SELECT balance FROM funds WHERE id = %[1]s))"

var mysqlLedger = ledgerSQL{
	key:  "INSERT IGNORE INTO sqlock_ledger (token, nonce, created_at) VALUES (?, ?, UTC_TIMESTAMP(6))",
	move: "UPDATE funds SET balance = balance + CAST(? AS DECIMAL(12, 2)), version = version + 1 WHERE id = ?",
	post: "INSERT INTO postings (fund_id, amount, balance) VALUES " + strings.Repeat(", "+fmt.Sprintf(mysqlPosting, "?", "?"), 3)[2:],
	procedure: `CREATE PROCEDURE pay(t varbinary(32), n varbinary(16), a bigint, x decimal(12, 2), b bigint, y decimal(12, 2)) BEGIN
		START TRANSACTION;
		INSERT INTO sqlock_ledger (token, nonce, created_at) VALUES (t, n, UTC_TIMESTAMP(6));
		UPDATE funds SET balance = balance + x, version = version + 1 WHERE id = a;
		UPDATE funds SET balance = balance + y, version = version + 1 WHERE id = b;
		UPDATE funds SET balance = balance + 0.01, version = version + 1 WHERE id = 0;
		INSERT INTO postings (fund_id, amount, balance) VALUES ` +
		fmt.Sprintf(mysqlPosting, "a", "x") + ", " + fmt.Sprintf(mysqlPosting, "b", "y") + ", " + fmt.Sprintf(mysqlPosting, "0", "0.01") + `;
		COMMIT; END`,
	call: "CALL pay(?, ?, ?, ?, ?, ?)",
}

func (v *venue) ledgerSQL() ledgerSQL {
	if v.dialect == sqlock.PostgreSQL {
		return postgresLedger
	}
	return mysqlLedger
}

func (v *venue) openFunds(ctx context.Context) error {
	rows := []string{"(0, 0)"}
	for id := range heldFund {
		rows = append(rows, fmt.Sprintf("(%d, %d)", id+1, opening))
	}
	fill := "INSERT INTO funds (id, balance) VALUES " + strings.Join(rows, ", ")
	return errors.Join(
		errorOf(v.db.ExecContext(ctx, fill)),
		errorOf(v.db.ExecContext(ctx, toClients.Replace(fill))),
		errorOf(v.db.ExecContext(ctx, "ALTER TABLE postings ADD FOREIGN KEY (fund_id) REFERENCES funds (id)")),
		errorOf(v.db.ExecContext(ctx, "CREATE TABLE fund_log (fund_id bigint, was decimal(12, 2), now decimal(12, 2))")),
		errorOf(v.db.ExecContext(ctx, "INSERT INTO transfers (reference, amount) VALUES ('taken', 0)")),
		errorOf(v.db.ExecContext(ctx, v.ledgerSQL().procedure)),
	)
}

func (v *venue) addHandWrittenPayments(ctx context.Context, all map[string]operation) {
	all[handPayment], all[onUsual(handPayment)] = v.handWrittenPayment(ctx, v.ledgerSQL()), v.handWrittenPayment(ctx, v.clientsSQL())
	if v.server != v.owner { // Its account may not call a procedure.
		return
	}
	call := v.prepare(ctx, v.ledgerSQL().call)
	all[procedurePayment] = func(ctx context.Context, from int64) error {
		token, nonce := newToken()
		m := movesFrom(from)
		return errorOf(call.ExecContext(ctx, token, nonce, m[0].fund, m[0].amount, m[1].fund, m[1].amount))
	}
}

func (v *venue) clientsSQL() ledgerSQL {
	if v.dialect == sqlock.PostgreSQL {
		return postgresClients
	}
	return mysqlClients
}

func (v *venue) handWrittenPayment(ctx context.Context, text ledgerSQL) operation {
	key, post := v.prepare(ctx, text.key), v.prepare(ctx, text.post)
	updates := map[string]*sql.Stmt{text.move: v.prepare(ctx, text.move)}
	if text.debit != "" {
		updates[text.debit] = v.prepare(ctx, text.debit)
	}
	return func(ctx context.Context, from int64) error {
		return v.inTx(ctx, nil, func(tx *sql.Tx) error {
			token, nonce := newToken()
			_, err := tx.StmtContext(ctx, key).ExecContext(ctx, token, nonce)
			var postings []any
			for _, m := range movesFrom(from) {
				// MySQL cannot return the balance, so its INSERT reads that by the fund's id.
				balance := any(m.fund)
				query, args := text.update(m)
				if v.dialect == sqlock.PostgreSQL {
					err = errors.Join(err, tx.StmtContext(ctx, updates[query]).QueryRowContext(ctx, args...).Scan(&balance))
				} else {
					err = errors.Join(err, errorOf(tx.StmtContext(ctx, updates[query]).ExecContext(ctx, args...)))
				}
				postings = append(postings, m.fund, m.amount, balance)
			}
			return errors.Join(err, errorOf(tx.StmtContext(ctx, post).ExecContext(ctx, postings...)))
		})
	}
}

func handWrittenPaymentOn(pool *pgxpool.Pool, text ledgerSQL) operation {
	return func(ctx context.Context, from int64) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			token, nonce := newToken()
			_, err := tx.Exec(ctx, text.key, token, nonce)
			var postings []any
			for _, m := range movesFrom(from) {
				var balance string
				query, args := text.update(m)
				err = errors.Join(err, tx.QueryRow(ctx, query, args...).Scan(&balance))
				postings = append(postings, m.fund, m.amount, balance)
			}
			return errors.Join(err, errorOf(tx.Exec(ctx, text.post, postings...)))
		})
	}
}

// pay also inserts a transfer, if it has a reference.
func pay(ctx context.Context, store *books.Store, moves []move, reference string, opts ...retry.Option) error {
	keys := books.CombinedKeys{Funds: []int64{moves[0].fund, moves[1].fund, moves[2].fund}}
	return store.CombinedTx(ctx, keys, func(tx *books.CombinedTx) error {
		if reference != "" {
			tx.Transfers.Insert(books.InsertTransferParams{Reference: reference, Amount: "1.00"})
		}
		for _, m := range moves {
			balance, err := tx.Funds.AddBalance(m.fund, m.amount)
			if err != nil {
				return err
			}
			tx.Postings.Insert(books.InsertPostingParams{FundID: m.fund, Amount: m.amount, Balance: balance})
		}
		return nil
	}, append(opts, retry.IdempotencyKey(rand.Text()))...)
}

func onUsual(contender string) string { return contender + ", usual table" }

func payClients(ctx context.Context, store *usual.Store, moves []move) error {
	keys := usual.CombinedKeys{Clients: []int64{moves[0].fund, moves[1].fund, moves[2].fund}}
	return store.CombinedTx(ctx, keys, func(tx *usual.CombinedTx) error {
		for _, m := range moves {
			balance, err := moveClient(tx, m)
			if err != nil {
				return err
			}
			tx.ClientEntries.Insert(usual.InsertClientEntryParams{ClientID: m.fund, Amount: m.amount, Balance: balance})
		}
		return nil
	}, retry.IdempotencyKey(rand.Text()))
}

func moveClient(tx *usual.CombinedTx, m move) (balance string, _ error) {
	if !m.isPayer() {
		return tx.Clients.AddBalance(m.fund, m.amount)
	}
	payer, err := tx.Clients.Modify(m.fund, func(c *usual.Client) error {
		cents, err := strconv.ParseInt(strings.Replace(c.Balance, ".", "", 1), 10, 64)
		cents -= 101
		c.Balance, c.Standing, c.PaidAt = fmt.Sprintf("%d.%02d", cents/100, cents%100), "active", sql.NullTime{Time: time.Now(), Valid: true}
		return err
	})
	return payer.Balance, err
}

func addCombinedPayments(runner *retry.Runner, all map[string]operation) {
	store, clients := books.New(runner), usual.New(runner)
	all[onUsual(combinedPayment)] = func(ctx context.Context, from int64) error { return payClients(ctx, clients, movesFrom(from)) }
	all[combinedPayment] = func(ctx context.Context, from int64) error { return pay(ctx, store, movesFrom(from), "") }
	addStalledPayments(store, all)
	all[referencedPayment] = func(ctx context.Context, from int64) error { return pay(ctx, store, movesFrom(from), rand.Text()) }
	all[duplicatePayment] = func(ctx context.Context, from int64) error {
		if from%100 == 0 {
			return pay(ctx, store, movesFrom(from), "taken")
		}
		return all[referencedPayment](ctx, from)
	}
	all[heldPayment] = func(ctx context.Context, from int64) error {
		if from%1000 == 0 {
			return pay(ctx, store, movesFrom(heldFund), "", retry.LockTimeout(50*time.Millisecond))
		}
		return all[combinedPayment](ctx, from)
	}
}
