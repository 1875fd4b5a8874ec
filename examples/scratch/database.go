package scratch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sqlock/sqlock"
)

// ShopSchema is the folder of the reference shop's schema, from the repository's root.
const ShopSchema = "schema"

// A Database is a server with a database of our own selected.
type Database struct {
	Server
	Name  string
	admin Server
}

// Create makes a database and runs the SQL files that each folder has for the
// server's engine.
func (s Server) Create(ctx context.Context, schemas ...string) (*Database, error) {
	d := &Database{Name: "sqlock_" + strings.ToLower(rand.Text()[:12]), admin: s}
	var err error
	if d.Server, err = s.Using(d.Name); err != nil {
		return nil, fmt.Errorf("%s: %w", Variable(s.Dialect), err)
	}
	create, on := "CREATE DATABASE "+d.Name, s
	switch s.Dialect {
	case sqlock.SQLite:
		create, on = "PRAGMA journal_mode = WAL", d.Server
	case sqlock.MySQL, sqlock.MariaDB:
		create += " CHARACTER SET utf8mb4"
	}
	// If this were interrupted, the database might be made and never dropped.
	if err := on.Run(context.WithoutCancel(ctx), create); err != nil {
		return nil, fmt.Errorf("%s: %w", Variable(s.Dialect), err)
	}
	for _, folder := range schemas {
		if err := d.load(ctx, folder); err != nil {
			return nil, errors.Join(err, d.Drop())
		}
	}
	return d, nil
}

func (d *Database) load(ctx context.Context, folder string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(root, folder, d.Engine(), "*.sql"))
	if err != nil {
		return err
	}
	for _, file := range files {
		script, err := os.ReadFile(file)
		if err == nil {
			err = d.Run(ctx, string(script))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

// Drop removes the database.
func (d *Database) Drop() error {
	if d.Dialect == sqlock.SQLite {
		return removeFiles(d.Name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	drop := "DROP DATABASE " + d.Name
	if d.Dialect == sqlock.PostgreSQL {
		drop += " WITH (FORCE)"
	}
	return d.admin.Run(ctx, drop)
}

// Run runs a script on a connection of its own.
func (s Server) Run(ctx context.Context, script string) error {
	if s.Engine() == "mysql" {
		s = s.With("multiStatements=true")
	}
	db, err := s.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, script)
	return err
}

// Root returns the repository's root, which the working directory must be in.
func Root() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir, nil
		}
	}
	return "", errors.Join(err, errors.New("the schema files are needed: run this inside the sqlock repository"))
}
