// Beside uses the ledger with whichever release it is built in. Its arguments are "prune", or a key and a body.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq"

	"github.com/sqlock/sqlock/retry"
)

func main() {
	ctx := context.Background()
	db, err := sql.Open(os.Getenv("DRIVER"), os.Getenv("DSN"))
	if err != nil {
		log.Fatal(err)
	}
	runner, err := retry.New(ctx, db, retry.Config{Partition: func(context.Context) string { return "a" }})
	if err != nil {
		log.Fatal(err)
	}
	if os.Args[1] == "prune" {
		fmt.Println(runner.Prune(ctx, time.Hour))
		return
	}
	fmt.Println(retry.Once(ctx, runner, os.Args[1], []byte(os.Args[2]), func(context.Context, *retry.Tx) (string, error) {
		return "last", nil
	}))
}
