package scratch

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
)

// SQLite returns a server whose databases are files in the temporary folder. The program must import a driver.
func SQLite() Server { return Server{Dialect: sqlock.SQLite, DSN: fileDSN("")} }

// fileDSN has each setting in both forms, since a driver ignores the one that it does not know.
func fileDSN(database string) string {
	file := url.URL{Path: filepath.ToSlash(pathOf(database))}
	return "file:" + file.EscapedPath() + "?_pragma=busy_timeout(60000)&_busy_timeout=60000&_pragma=foreign_keys(1)&_foreign_keys=on"
}

func pathOf(database string) string { return filepath.Join(os.TempDir(), database+".db") }

func (s Server) usingFile(database string) Server {
	_, settings, _ := strings.Cut(s.DSN, "?")
	file, _, _ := strings.Cut(fileDSN(database), "?")
	s.DSN = file + "?" + settings
	return s
}

func sqliteDriver() string {
	if slices.Contains(sql.Drivers(), "sqlite") {
		return "sqlite"
	}
	return "sqlite3"
}

func removeFiles(database string) (err error) {
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		if failure := os.Remove(pathOf(database) + suffix); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
