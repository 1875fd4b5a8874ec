package faults

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
)

const (
	clientVariable = "SQLOCK_TEST_CLIENT_TARGET"
	payments       = 200
)

// runClient is a process that sends every payment from the first, and prints a
// line for each that it is the one to make.
func runClient() int {
	ctx := context.Background()
	runner, err := runnerOfChild(ctx, clientVariable)
	if err == nil {
		err = errors.Join(harness.Together(4, func(worker int) error { return pay(ctx, lab.New(runner), worker) })...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// child returns a process of this program, in which a variable names the test's target.
func child(e *env, variable string) *exec.Cmd {
	process := exec.CommandContext(e.Ctx, os.Args[0])
	process.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", variable+"="+e.Name, variable+"_DSN="+e.Database.DSN)
	process.Stderr = os.Stderr
	return process
}

func runnerOfChild(ctx context.Context, variable string) (*retry.Runner, error) {
	named := func(t harness.Target) bool { return t.Name == os.Getenv(variable) }
	db, err := harness.Plain[slices.IndexFunc(harness.Plain, named)].Open(scratch.Server{DSN: os.Getenv(variable + "_DSN")})
	if err != nil {
		return nil, err
	}
	runner, _, err := harness.NewRunner(ctx, db, retry.Config{})
	return runner, err
}

func pay(ctx context.Context, store *lab.Store, worker int) error {
	for n := worker; n < payments; n += 4 {
		_, err := store.Accounts.AddBalance(ctx, int64(worker+1), 1, retry.IdempotencyKey(fmt.Sprint("payment ", n)))
		if err == nil {
			fmt.Println(n)
		} else if !errors.Is(err, sqlock.ErrAlreadyApplied) {
			return err
		}
	}
	return nil
}

// client runs a client process, and kills it after it has made some payments. It returns those that it reported.
func client(e *env, killAfter int) (made []string) {
	process := child(e, clientVariable)
	lines, err := process.StdoutPipe()
	e.Must(errors.Join(err, process.Start()))
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		if made = append(made, scanner.Text()); len(made) == killAfter {
			e.Must(process.Process.Kill())
		}
	}
	if err := process.Wait(); killAfter == 0 {
		e.Must(err)
	}
	return made
}

func TestAKilledClientThatSendsItsKeysAgainPaysOnce(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Install()
		e.Accounts(4)
		made := map[string]bool{}
		for _, killAfter := range []int{10, 15, 20, 25, 0} {
			for _, payment := range client(e, killAfter) {
				require.False(e, made[payment], "two processes made payment %s", payment)
				made[payment] = true
			}
		}
		require.EqualValues(e, payments, load.Total(e))
	})
}
