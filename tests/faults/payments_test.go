package faults

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/load"
)

const funds = 10

// payNth makes the nth payment, with a key if keyed. One that is refused for want of money counts as failed.
func payNth(e *env, n int64, keyed bool) error {
	p := load.NthPayment(n, funds)
	if keyed {
		return p.Make(e.Ctx, e.Runner, retry.IdempotencyKey(p.Reference))
	}
	return p.Make(e.Ctx, e.Runner)
}

// addAuditTrigger has batches store their changes to a table in turn.
func addAuditTrigger(e *env, table string) {
	e.Alter("CREATE TABLE audit_log (row_id bigint);" + e.Pick(
		`CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit_log VALUES (NEW.id); RETURN NULL; END $$;
		CREATE TRIGGER audit AFTER UPDATE ON `+table+" FOR EACH ROW EXECUTE FUNCTION audit()",
		"CREATE TRIGGER audit AFTER UPDATE ON "+table+" FOR EACH ROW INSERT INTO audit_log VALUES (NEW.id)"))
}

func TestCombinedPaymentsKeepTheBooksThroughCutConnections(t *testing.T) {
	for _, name := range []string{"ledger", "keys", "nothing", "ledger, in turn", "keys, in turn", "nothing, in turn"} {
		t.Run(name, func(t *testing.T) {
			settler, inTurn := strings.CutSuffix(name, ", in turn")
			harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
				e.Install()
				load.OpenFunds(e, funds)
				if inTurn {
					addAuditTrigger(e, "funds")
				}
				faults, told := unleash(e.ThroughProxy(retry.Config{Ledger: settler == "ledger"}), true), new(load.Tally)
				told.Drive(func() bool { return faults.struck.Load() < 15 }, func(n int64) error {
					err := payNth(e, n, settler == "keys")
					if err != nil && !errors.Is(err, sqlock.ErrCommitUnknown) && !errors.Is(err, sqlock.ErrCondition) {
						e.Error(err)
					}
					return err
				})
				e.Must(told.Check(load.Audit(e)))
				if inTurn {
					require.Equal(e, 3*load.Audit(e), e.Int("SELECT count(*) FROM audit_log"))
				}
				require.Positive(e, told.Applied.Load())
				require.Equal(e, settler == "nothing", told.Unknown.Load() > 0, told)
			})
		})
	}
}
