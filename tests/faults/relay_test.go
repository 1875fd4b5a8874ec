package faults

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/family"
)

const (
	relayVariable             = "SQLOCK_TEST_RELAY_TARGET"
	threads, lettersPerThread = 1000, 3
)

// runRelay is a process whose 8 workers deliver letters until they can claim none. It prints a line for each claim.
func runRelay() int {
	ctx := context.Background()
	runner, err := runnerOfChild(ctx, relayVariable)
	if err == nil {
		err = errors.Join(harness.Together(8, func(int) error {
			for {
				letters, err := family.New(runner).Letters.ClaimNext(ctx, 10, family.ClaimNextLetterParams{Lease: time.Hour})
				if err != nil || len(letters) == 0 {
					return err
				}
				fmt.Println(len(letters))
				var ids []int64
				for _, letter := range letters {
					ids = append(ids, letter.ID)
					if _, err := runner.ExecContext(ctx, fmt.Sprintf("INSERT INTO deliveries (thread, letter) VALUES (%d, %d)", letter.Thread, letter.ID)); err != nil {
						return err
					}
				}
				if _, err := family.New(runner).Letters.PatchMany(ctx, ids, family.LetterColumns.State.To("done")); err != nil {
					return err
				}
			}
		})...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// relay runs such a process, and kills it after so many claims, unless that is 0.
func relay(e *env, killAfter int) error {
	process := child(e, relayVariable)
	lines, err := process.StdoutPipe()
	if err = errors.Join(err, process.Start()); err != nil {
		return err
	}
	for scanner, claims := bufio.NewScanner(lines), 1; scanner.Scan(); claims++ {
		if claims == killAfter {
			err = process.Process.Kill()
		}
	}
	if ended := process.Wait(); killAfter == 0 {
		return ended
	} else if ended == nil {
		return errors.New("the process ended before it was killed")
	}
	return err
}

func TestWorkersDeliverEachGroupInOrderThoughAProcessIsKilled(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		e.AddLabTables("family")
		e.InstallAll()
		e.Alter("CREATE TABLE deliveries (n " + e.Pick("bigserial", "bigint AUTO_INCREMENT") + " PRIMARY KEY, thread bigint, letter bigint)")
		letters := family.New(e.Runner).Letters
		all := make([]family.InsertLetterParams, threads*lettersPerThread)
		for i := range all {
			all[i] = family.InsertLetterParams{ID: int64(i), Thread: int64(i / lettersPerThread)}
		}
		e.Must(errorOf(letters.InsertMany(e.Ctx, all)))

		e.Must(errors.Join(harness.Together(2, func(i int) error { return relay(e, 20*i) })...))
		require.Positive(e, e.Int("SELECT count(*) FROM letters WHERE state = 'sending'"), "the killed process has left some")
		e.Await("the rest are delivered", func() bool {
			e.Must(errorOf(letters.ClaimAbandoned(e.Ctx, 5000, family.ClaimAbandonedLetterParams{Grace: -2 * time.Hour})))
			e.Must(relay(e, 0))
			return e.Int("SELECT count(*) FROM letters WHERE state <> 'done'") == 0
		})

		// Only a letter of the killed process may come twice, and then before any other of its thread.
		delivered, last := harness.Column[int64](e, e.Other, "SELECT letter FROM deliveries ORDER BY n"), map[int64]int64{}
		for _, letter := range delivered {
			thread := letter / lettersPerThread
			if previous, begun := last[thread]; begun {
				require.Contains(e, []int64{previous, previous + 1}, letter)
			} else {
				require.Equal(e, thread*lettersPerThread, letter)
			}
			last[thread] = letter
		}
		require.EqualValues(e, len(all), e.Int("SELECT count(DISTINCT letter) FROM deliveries"))
		require.LessOrEqual(e, len(delivered), len(all)+8*10)
	})
}
