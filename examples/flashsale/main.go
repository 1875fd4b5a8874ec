// Flashsale lets many buyers race for few units, once with each strategy, and
// prints what each server holds afterwards. `make demo` runs it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"time"

	_ "modernc.org/sqlite"

	"github.com/sqlock/sqlock/examples/flashsale/sale"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
)

func main() {
	buyers := flag.Int("buyers", 1000, "how many buyers race, each for 1 to 3 units")
	units := flag.Int("units", 100, "how many units are in stock")
	flag.Parse()
	if *buyers < 1 || *buyers > 1e6 || *units < 0 || *units > math.MaxInt32 {
		fmt.Fprintln(os.Stderr, "-buyers must be from 1 to 1000000, and -units from 0 to", math.MaxInt32)
		os.Exit(2)
	}
	scratch.Main(func(ctx context.Context, db *sql.DB) error {
		return report(ctx, db, sale.Sale{Buyers: *buyers, Units: int32(*units)})
	})
}

func report(ctx context.Context, db *sql.DB, s sale.Sale) (miscounts error) {
	runner, err := retry.New(ctx, db, retry.Config{})
	if err != nil {
		return err
	}
	if err := runner.Install(ctx); err != nil { // MySQL's named locks need a table.
		return err
	}
	const row = "%-16s %6v %6v %9v %8v %8v\n"
	fmt.Printf("\n%s: %d buyers race for %d units\n", runner.Dialect(), s.Buyers, s.Units)
	fmt.Printf(row, "strategy", "sold", "left", "oversold", "retries", "time")
	for _, strategy := range sale.Strategies {
		r, err := s.Run(ctx, runner, strategy)
		if err != nil {
			return fmt.Errorf("%s: %w", strategy.Name, err)
		}
		fmt.Printf(row, strategy.Name, r.Sold, r.Left, r.Oversold, r.Retries, r.Time.Round(time.Millisecond))
		if strategy.Protected && !r.Exact() {
			miscounts = errors.Join(miscounts, fmt.Errorf("%s lost count: %+v", strategy.Name, r))
		}
	}
	return miscounts
}
