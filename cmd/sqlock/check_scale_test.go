//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	checkedTables = 100
	// useCases is how many a package has. Each takes 50 lines.
	useCases = 20
)

// layeredPackage returns a handler, a service and a repository for each of some tables. Every use case has one race.
func layeredPackage(number int) string {
	var code strings.Builder
	fmt.Fprintf(&code, `package p%d
import ("context"; "database/sql"; "errors"; "net/http"; "strconv"; "example.com/app/db"; "example.com/app/txs")
type Item struct { ID int64; Name string }
type Server struct { pool *sql.DB; q *db.Queries }
func New(pool *sql.DB) *Server { return &Server{pool, db.New(pool)} }
`, number)
	routes := ""
	for i := range useCases {
		routes += fmt.Sprintf("mux.HandleFunc(\"/%[1]d/%[2]d\", s.handle%[2]d)\n", number, i)
		fmt.Fprintf(&code, `type Items%[1]d interface {
	Find%[3]d_%[1]d(context.Context, int64) (*Item, error)
	Count%[3]d_%[1]d(context.Context) (int, error)
	Save%[3]d_%[1]d(context.Context, *Item) error
}

type items%[1]d struct{ q *db.Queries }

func (r items%[1]d) Find%[3]d_%[1]d(ctx context.Context, id int64) (*Item, error) {
	row, err := r.q.Get%[2]d(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Item{row.ID, row.Name}, nil
}

func (r items%[1]d) Count%[3]d_%[1]d(ctx context.Context) (int, error) {
	all, err := r.q.List%[2]d(ctx)
	return len(all), err
}

func (r items%[1]d) Save%[3]d_%[1]d(ctx context.Context, item *Item) error {
	return r.q.Rename%[2]d(ctx, db.Rename%[2]dParams{ID: item.ID, Name: item.Name})
}

func rename%[1]d(ctx context.Context, items Items%[1]d, id int64) error {
	item, err := items.Find%[3]d_%[1]d(ctx, id)
	if err != nil {
		return err
	}
	if n, err := items.Count%[3]d_%[1]d(ctx); err != nil || n > 9 {
		return errors.Join(errors.New("full"), err)
	}
	item.Name += "!"
	return items.Save%[3]d_%[1]d(ctx, item)
}

func (s *Server) handle%[1]d(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return
	}
	err = txs.Run(r.Context(), s.pool, func(tx *sql.Tx) error {
		return rename%[1]d(r.Context(), items%[1]d{s.q.WithTx(tx)}, id)
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
	}
}

`, i, (number*useCases+i)%checkedTables, number)
	}
	return code.String() + "func (s *Server) Routes(mux *http.ServeMux) {\n" + routes + "}\n"
}

func writeLayeredProject(b *testing.B, packages int) (dir string) {
	dir = writeProject(b, "postgresql", checkedTables, checkedTables)
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			b.Fatal(err)
		}
	}
	write("sqlc.yaml", "version: '2'\nsql: [{engine: postgresql, schema: schema.sql, queries: 'q*.sql', gen: {go: {out: db}}}]")
	write("go.mod", "module example.com/app\ngo 1.26.0\n")
	write("txs/txs.go", `package txs
import ("context"; "database/sql")
func Run(ctx context.Context, pool *sql.DB, work func(*sql.Tx) error) error {
	tx, err := pool.BeginTx(ctx, nil)
	if err != nil { return err }
	defer tx.Rollback()
	if err := work(tx); err != nil { return err }
	return tx.Commit()
}`)
	imports, wiring := "", ""
	for i := range packages {
		write(fmt.Sprintf("p%d/p.go", i), layeredPackage(i))
		imports, wiring = imports+fmt.Sprintf("\"example.com/app/p%d\"\n", i), wiring+fmt.Sprintf("p%d.New(pool).Routes(mux)\n", i)
	}
	write("main.go", "package main\nimport (\"database/sql\"\n\"net/http\"\n"+imports+")\nfunc main() {\npool, mux := new(sql.DB), http.NewServeMux()\n"+wiring+"}\n")
	return dir
}

// BenchmarkCheck compares check with go vet, each with an empty build cache and then a full one. A package has 1,000 lines.
func BenchmarkCheck(b *testing.B) {
	for _, packages := range []int{10, 100} {
		b.Run(fmt.Sprint(packages, " packages"), func(b *testing.B) {
			dir := writeLayeredProject(b, packages)
			run := func(cache, program string, args ...string) (seconds, memory float64, printed string) {
				command, start := exec.CommandContext(b.Context(), program, args...), time.Now()
				command.Dir, command.Env = dir, append(os.Environ(), "GOWORK=off", "GOCACHE="+cache)
				output, _ := command.CombinedOutput()
				memory = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
				if runtime.GOOS == "darwin" { // It counts bytes.
					memory /= 1024
				}
				return time.Since(start).Seconds(), memory, string(output)
			}
			run(b.TempDir(), "sqlc", "generate")
			var cold, warm, vet, peak float64
			for b.Loop() {
				cache := b.TempDir()
				seconds, memory, printed := run(cache, "sqlock", "check")
				if cold, peak = cold+seconds, max(peak, memory); strings.Count(printed, "lost-update") != packages*useCases {
					b.Fatal(printed)
				}
				seconds, _, _ = run(cache, "sqlock", "check")
				warm += seconds
				if seconds, _, printed = run(b.TempDir(), "go", "vet", "./..."); printed != "" {
					b.Fatal(printed)
				}
				vet += seconds
			}
			b.ReportMetric(cold/float64(b.N), "s/cold")
			b.ReportMetric(warm/float64(b.N), "s/warm")
			b.ReportMetric(cold/vet, "x-vet")
			b.ReportMetric(peak, "MiB")
		})
	}
}
