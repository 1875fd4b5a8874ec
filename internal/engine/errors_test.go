package engine

import (
	"fmt"
	"io"
	"testing"
)

type postgresError struct{ Code, Where, Routine string }

func (e *postgresError) Error() string    { return e.Code }
func (e *postgresError) SQLState() string { return e.Code }

// MySQLError has the name and the fields of the driver's.
type MySQLError struct {
	Number   uint16
	Message  string
	SQLState [5]byte
}

func (e *MySQLError) Error() string { return fmt.Sprint(e.Number) }

func state(text string) [5]byte { return [5]byte([]byte(text)) }

func TestOnlyProofMakesAnErrorARefusal(t *testing.T) {
	type proofs struct{ commitIfAlive, commitIfDead, statementIfAlive bool }
	for err, want := range map[error]proofs{
		io.EOF:                          {},
		&postgresError{Code: "40001"}:   {true, true, true},
		&postgresError{Code: "23505"}:   {true, true, true},
		&postgresError{Code: "25P03"}:   {true, true, true},
		&postgresError{Code: "P0001"}:   {true, false, true},
		&postgresError{Code: "25P04"}:   {},
		&postgresError{Code: "F0000"}:   {},
		&postgresError{Code: "40003"}:   {},
		&postgresError{Code: "57014"}:   {},
		&postgresError{Code: "strange"}: {},
		&postgresError{Code: "57014", Where: "PL/pgSQL function slow()"}: {true, false, true},
		&MySQLError{Number: 1213}:                           {true, true, true},
		&MySQLError{Number: 1064, SQLState: state("42000")}: {false, false, true},
		&MySQLError{Number: 1364, SQLState: state("HY000")}: {false, false, true},
		&MySQLError{Number: 1105, SQLState: state("HY000")}: {},
		&MySQLError{Number: 1047, SQLState: state("08S01")}: {},
		&MySQLError{Number: 1317, SQLState: state("70100")}: {},
		&MySQLError{Number: 9002, SQLState: state("HY000")}: {},
		&MySQLError{Number: 1180}:                           {},
		&MySQLError{Number: 3100}:                           {},
		&MySQLError{Number: 2013}:                           {},
		&MySQLError{Number: 9001}:                           {},
		&MySQLError{Number: 1180, Message: "Got error 149 - 'Lock deadlock; Retry transaction' during COMMIT"}: {true, true, true},
	} {
		e, wrapped := new(Engine), fmt.Errorf("wrapped: %w", err)
		if got := (proofs{e.RefusedCommit(wrapped, true), e.RefusedCommit(wrapped, false), e.RefusedStatement(wrapped, true)}); got != want {
			t.Errorf("%v proves %+v, want %+v", err, got, want)
		}
	}
}

func TestAClusterCanMakeAConflictProveNothing(t *testing.T) {
	galera, deadlock, duplicate := MariaDB(), &MySQLError{Number: 1213}, &MySQLError{Number: 1062}
	galera.MasksLostCommits = true
	for _, stayed := range []bool{false, true} {
		if galera.RefusedCommit(deadlock, stayed) != stayed || galera.RefusedStatement(duplicate, stayed) != stayed {
			t.Errorf("the proof does not follow whether the node stayed in its cluster, which is %v", stayed)
		}
	}
	group, rolledBack := MySQL(), &MySQLError{Number: 3101}
	for _, group.isOldGroup = range []bool{false, true} {
		if group.RefusedCommit(rolledBack, true) == group.isOldGroup {
			t.Errorf("the proof does not follow whether the group is old, which is %v", group.isOldGroup)
		}
	}
}

func TestSomeTraitsDependOnMoreThanTheCode(t *testing.T) {
	for _, c := range []struct {
		with, without error
		trait         Traits
	}{
		{&MySQLError{Number: 1290, Message: "running with the --super_read_only option"}, &MySQLError{Number: 1290, Message: "running with the --secure-file-priv option"}, ReadOnly},
		{&MySQLError{Number: 1180, Message: "Got error 149 during COMMIT"}, &MySQLError{Number: 1180, Message: "Got error 1149 - 'error 149' during COMMIT"}, Conflict},
		{&MySQLError{Number: 1030, Message: "Got error 153 - 'No savepoint with that name' from storage engine"}, &MySQLError{Number: 1030, Message: "Got error 28 from storage engine"}, Conflict},
		{&MySQLError{Number: 1181, Message: "Got error 153 - 'No savepoint with that name' during ROLLBACK"}, &MySQLError{Number: 1181, Message: "Got error 28 during ROLLBACK"}, Conflict},
		{&MySQLError{Number: 4094, Message: "All queries have been blocked while function 'group_replication_set_as_primary()' is executing."}, &MySQLError{Number: 4094, Message: "not allowed in this context"}, Conflict},
		{&postgresError{Code: "0A000", Routine: "RevalidateCachedQuery"}, &postgresError{Code: "0A000"}, StalePlan},
		{&postgresError{Code: "22003", Where: "unnamed portal parameter $1 = '...'"}, &postgresError{Code: "22003", Where: "SQL statement \"SELECT $1\"\nPL/pgSQL function f()"}, BadParameter},
	} {
		if !Has(c.with, c.trait) || Has(c.without, c.trait) {
			t.Errorf("%+v and %+v are not told apart", c.with, c.without)
		}
	}
}

func TestALockTimeoutLosesTheTransactionOnlyIfTheServerIsSetSo(t *testing.T) {
	e, timeout := MySQL(), &MySQLError{Number: 1205}
	before := e.LosesTransaction(timeout)
	e.TimeoutRollsBack = true
	if before || !e.LosesTransaction(timeout) || e.LosesTransaction(&MySQLError{Number: 3572}) {
		t.Error("the setting is not followed")
	}
}
