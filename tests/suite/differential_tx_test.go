package suite

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/money"
)

// Combined transactions do not keep the order in which they came. But each here names
// its tenant's wallet 1, so the order in which their callbacks last ran is the one that they claim.

// A randomTx is a list of steps, which each show their result.
type randomTx struct {
	tenant harness.Tenant
	steps  []func(*hostile.CombinedTx) (string, error)
	// handles is set if the callback goes on after an error.
	handles bool
	// looks is set if it reads all the wallets before and after its steps.
	looks bool
	// namesMissing is set if it ends with a GetOrInsert of purse 4, which is missing at first.
	namesMissing bool
}

func txStep(random *rand.Rand) func(*hostile.CombinedTx) (string, error) {
	id, delta := 1+random.Int64N(lanesPerTenant), oneOf[int64](random, 0, 1, 7, -9, 30)
	edit, amount := walletEdit(random, id), oneOf(random, "0.1", "2.5", "-2.5", "-5.00", "0.05")
	line := hostile.InsertInvoiceLineParams{Invoice: random.Int64N(60), Label: oneOf(random, "a", `"\`, "é", "")}
	type step = func(*hostile.CombinedTx) (string, error)
	show := func(value any, err error) (string, error) { return shown(value, err), err }
	tame := oneOf[step](random,
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.Get(id)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.AddUnits(id, delta)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.AddCapped(id, delta)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.AddCredit(id, amount)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Purses.AddUnits(id, delta)) },
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Purses.Modify(id, spend(100*delta))) },
		func(tx *hostile.CombinedTx) (string, error) { tx.InvoiceLines.Insert(line); return "", nil },
	)
	return oneOf(random, tame, tame, tame, tame,
		func(tx *hostile.CombinedTx) (string, error) { return show(tx.Wallets.Modify(id, edit)) },
		func(tx *hostile.CombinedTx) (string, error) {
			tx.InvoiceLines.InsertThen(line, func(stored hostile.InvoiceLine) error {
				tx.Purses.Insert(hostile.InsertPurseParams{ID: 100 + stored.Invoice/2, Balance: money.Cents(int64(stored.Place))})
				return []error{nil, nil, errOwn}[stored.Invoice%3]
			})
			return "", nil
		},
	)
}

// An ending is what a call's callback last saw, with the call's error.
type ending struct {
	result string
	// ranAt is the clock at the last run of the callback. changedWallet is set if the call has stored a change to one.
	ranAt         int64
	changedWallet bool
	went          observe.Event
}

type endingKey struct{}

// wayRecorder notes in each call's ending how that went.
type wayRecorder struct{}

func (wayRecorder) Start(ctx context.Context) context.Context { return ctx }

func (wayRecorder) Observe(ctx context.Context, event observe.Event) {
	if end, ok := ctx.Value(endingKey{}).(*ending); ok && event.Kind == observe.Queue && event.Way != "" {
		end.went = event
	}
}

func (r randomTx) run(store *hostile.Store, clock *atomic.Int64) *ending {
	end, wallets := new(ending), []int64{1, 2, 3}
	versions := func(tx *hostile.CombinedTx) (sum int64) {
		for _, id := range wallets {
			wallet, _ := tx.Wallets.Get(id)
			sum += wallet.Version
		}
		return sum
	}
	keys := hostile.CombinedKeys{Wallets: wallets, Purses: wallets}
	if r.namesMissing {
		keys.Purses = []int64{1, 2, 3, 4}
	}
	err := store.CombinedTx(context.WithValue(r.tenant.Ctx, endingKey{}, end), keys, func(tx *hostile.CombinedTx) error {
		end.result, end.ranAt = "", clock.Add(1)
		var before int64
		if r.looks {
			before = versions(tx)
		}
		for _, step := range r.steps {
			seen, err := step(tx)
			if end.result += seen + "; "; err != nil && !r.handles {
				return err
			}
		}
		end.changedWallet = r.looks && versions(tx) != before
		return nil
	})
	end.result, end.changedWallet = end.result+shown("", err), end.changedWallet && err == nil
	return end
}

// requireAsPlain makes random calls at once, and then one at a time, each time after fill. It returns how the former ended.
func requireAsPlain(e *env, name string, tenants []harness.Tenant, n int, fill func(tenant int)) []*ending {
	random, calls := rand.New(rand.NewPCG(*differentialSeed, uint64(len(name)))), make([]randomTx, n)
	for i := range calls {
		calls[i] = randomTx{tenant: tenants[i%len(tenants)], handles: random.IntN(3) == 0, looks: random.IntN(2) == 0}
		for range 1 + random.IntN(3) {
			calls[i].steps = append(calls[i].steps, txStep(random))
		}
		if calls[i].namesMissing = i%7 == 6; calls[i].namesMissing {
			calls[i].steps = append(calls[i].steps, func(tx *hostile.CombinedTx) (string, error) {
				row, created, err := tx.Purses.GetOrInsert(hostile.InsertPurseParams{ID: 4, Balance: money.Cents(int64(i))})
				return shown([]any{row, created}, err), err
			})
		}
	}
	withRows := func(run func()) (rows []any) {
		for i := range tenants {
			fill(i)
		}
		run()
		for _, tenant := range tenants {
			rows = append(rows, contents(e, tenant), describe(e, e.Other, fmt.Sprintf("SELECT * FROM %s.invoice_lines ORDER BY invoice, place", tenant.Name)))
		}
		return rows
	}
	var clock atomic.Int64
	endings, order := make([]*ending, n), random.Perm(n)
	fastRows := withRows(func() {
		e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: harness.TenantOf, Observer: wayRecorder{}})
		e.SetTurn(time.Minute) // No call is to go singly because the machine is busy.
		harness.Together(n, func(i int) error {
			endings[i] = calls[i].run(hostile.New(e.Runner), &clock)
			return nil
		})
	})
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(endings[a].ranAt, endings[b].ranAt) })
	plainRows := withRows(func() {
		store := hostile.New(e.RunnerOn(e.DB, retry.Config{Begin: e.BeginAsTenant, NoPreparedStatements: true}))
		for _, i := range order {
			require.Equal(e, calls[i].run(store, &clock).result, endings[i].result, "%s: call %d went %+v", name, i, endings[i].went)
		}
	})
	require.Equal(e, plainRows, fastRows, name)
	return endings
}

func countWays(endings []*ending) map[observe.Way]int {
	calls := map[observe.Way]int{}
	for _, end := range endings {
		calls[end.went.Way]++
	}
	return calls
}

func TestCombinedTransactionsGiveWhatPlainOnesGiveOneAtATime(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		tenants := e.NewTenants()
		for name, triggers := range triggerSets(e) {
			calls := map[bool]int{true: 120, false: 40}[name == "none"]
			ways := countWays(requireAsPlain(e, name, tenants, calls, func(i int) {
				refill(e, tenants[i], triggers[i])
				tenants[i].Run("DELETE FROM invoice_lines")
			}))
			require.Zero(e, ways[""], name)
			require.Greater(e, ways[observe.Merged]+ways[observe.InTurn], calls/2, "%s: %v", name, ways)
			if name == "none" {
				require.Greater(e, ways[fastestWay(e)], calls/4, ways)
			}
		}
	})
}

// A hostileSet is something that looks at the writes, which no batch may merge.
type hostileSet struct {
	name, add string
	rowsOnly  bool
	// onWallets is set if it looks at each change to a wallet.
	onWallets bool
	// A call that changes a wallet and inserts a line has to go this way for this reason.
	way    observe.Way
	reason string
}

func hostileSets(e *env) []hostileSet {
	onBoth := func(table, when, body string) string { return trigger{table, when, body, body}.sql(e) }
	writesPurse := onBoth("wallets", "AFTER UPDATE", "UPDATE purses SET units = units + 1 WHERE id = NEW.id;") + auditing("purses").sql(e)
	countsLines := onBoth("wallets", "AFTER UPDATE", "INSERT INTO firings (row_id, what) SELECT NEW.id, count(*) FROM invoice_lines;")
	sets := []hostileSet{
		{name: "a trigger writes another named row", add: writesPurse, onWallets: true, way: observe.InTurn, reason: "_after_update"},
		{name: "a trigger reads what the calls insert", add: countsLines, onWallets: true, way: observe.InTurn, reason: "wallets_after_update"},
		{name: "an audit log", add: auditing("wallets").sql(e), onWallets: true, way: observe.InTurn, reason: "wallets_after_update"},
		{
			name: "an insert's trigger keeps a total", way: observe.InTurn, reason: "invoice_lines_after_insert",
			add: onBoth("invoice_lines", "AFTER INSERT", "UPDATE purses SET units = units + 100 WHERE id = 1;"),
		},
	}
	if e.SQLite() {
		for i := range sets {
			sets[i].reason = "" // Every batch is stored in turn there, with or without a trigger.
		}
		return sets
	}
	if !e.Postgres() {
		return append(sets, hostileSet{name: "the account has no right to triggers", add: countsLines + auditing("purses").sql(e), rowsOnly: true, onWallets: true, way: observe.InTurn, reason: "trigger"})
	}
	const countLines = "CREATE FUNCTION lines() RETURNS bigint LANGUAGE sql AS $$ SELECT count(*) FROM invoice_lines $$;"
	const placeIsCount = "ALTER TABLE invoice_lines ALTER place SET DEFAULT lines();"
	return append(sets,
		hostileSet{name: "a deferred trigger", onWallets: true, way: observe.InTurn, reason: "at_commit", add: `
			CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				INSERT INTO firings (row_id, what) SELECT NEW.id, sum(units) FROM wallets;
				IF (SELECT sum(units) % 3 = 1 FROM wallets) THEN RAISE 'unlucky'; END IF; RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON wallets INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit()`},
		hostileSet{name: "policies", rowsOnly: true, onWallets: true, way: observe.InTurn, reason: "row security", add: countLines + `
			ALTER TABLE wallets ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON wallets USING (true) WITH CHECK (lines() % 4 <> 3);
			ALTER TABLE invoice_lines ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON invoice_lines USING (true) WITH CHECK (lines() < 6)`},
		hostileSet{name: "a function in a default", way: observe.InTurn, reason: "the default of place", add: countLines + placeIsCount},
		hostileSet{name: "functions in a default and a CHECK", onWallets: true, way: observe.InTurn, reason: "in_step", add: countLines + placeIsCount + `
			ALTER TABLE wallets ADD CONSTRAINT in_step CHECK (units + lines() <> 9) NOT VALID`},
		hostileSet{name: "a trigger that knows its transaction", onWallets: true, way: observe.Singly, reason: "xmin", add: trigger{
			table: "wallets", when: "BEFORE UPDATE",
			postgres: "INSERT INTO firings (row_id, what) SELECT id, 'first' FROM wallets WHERE id = NEW.id AND xmin::text <> (txid_current() % 4294967296)::text;",
		}.sql(e)},
	)
}

// wayOfOneCall makes a call by itself. In a crowd, a call can report the reason of whichever call came first.
func wayOfOneCall(e *env, tenant harness.Tenant) observe.Event {
	tenant.Run(freshRows())
	e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: harness.TenantOf, Observer: wayRecorder{}})
	e.SetTurn(time.Minute)
	end := new(ending)
	err := hostile.New(e.Runner).CombinedTx(context.WithValue(tenant.Ctx, endingKey{}, end), hostile.CombinedKeys{Wallets: []int64{1}}, func(tx *hostile.CombinedTx) error {
		_, err := tx.Wallets.AddUnits(1, 3)
		tx.InvoiceLines.Insert(hostile.InsertInvoiceLineParams{Invoice: 1})
		return err
	})
	require.NoError(e, err)
	return end.went
}

func TestCombinedTransactionsOnHostileTablesGiveWhatPlainOnesGive(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		const calls = 30
		owner := e.DB
		for i, set := range hostileSets(e) {
			tenant := e.NewTenant(fmt.Sprint(i))
			if tenant.Run(set.add); set.rowsOnly {
				e.DB = e.Pool(e.RowsOnlyAccount())
			}
			went := wayOfOneCall(e, tenant)
			require.Equal(e, set.way, went.Way, set.name)
			require.Contains(e, went.Reason, set.reason, set.name)

			endings := requireAsPlain(e, set.name, []harness.Tenant{tenant}, calls, func(int) { tenant.Run("DELETE FROM invoice_lines;" + freshRows()) })
			e.DB = owner
			tenant.MakeRoom()
			if set.way != observe.Singly {
				// How many writes the server refuses depends on the order of the calls.
				unrefused := slices.DeleteFunc(slices.Clone(endings), func(end *ending) bool { return strings.HasPrefix(end.went.Reason, "the server refused") })
				ways := countWays(unrefused)
				require.Greater(e, ways[observe.Merged]+ways[observe.InTurn], ways[observe.Singly], set.name)
			}
			for _, end := range endings {
				require.NotEmpty(e, end.went.Way, set.name)
				require.False(e, set.onWallets && end.changedWallet && end.went.Way == observe.Merged, set.name)
			}
		}
	})
}
