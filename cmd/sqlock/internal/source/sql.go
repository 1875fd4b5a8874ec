package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// IsPattern reports whether sqlc takes a path as a glob.
func IsPattern(path string) bool { return strings.ContainsAny(path, "*?[]") }

// Expand lists the SQL files that one of sqlc's schema or queries paths stands for.
func Expand(path string) ([]string, error) {
	matches := []string{path}
	if IsPattern(path) {
		var err error
		if matches, err = filepath.Glob(path); err != nil {
			return nil, err
		}
	}
	var files []string
	for _, match := range matches {
		info, err := os.Stat(match)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = appendSQL(files, match)
			continue
		}
		entries, err := os.ReadDir(match)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			files = appendSQL(files, filepath.Join(match, entry.Name()))
		}
	}
	return files, nil
}

func appendSQL(files []string, path string) []string {
	name := filepath.Base(path)
	if !strings.HasSuffix(name, ".sql") || strings.HasSuffix(name, ".down.sql") || strings.HasPrefix(name, ".") {
		return files
	}
	return append(files, path)
}

// ReadSQL reads a file of SQL.
func ReadSQL(path string) (*File, error) {
	file, err := Read(path)
	if err != nil {
		return nil, err
	}
	if at := strings.IndexByte(file.Text, 0); at >= 0 { // PostgreSQL's parser would take it for the end of the file.
		return nil, problem.At(file.At(at), "the file has a NUL byte, which sqlc cannot parse").Fix("remove it, or save the file as UTF-8")
	}
	return file, nil
}

// downMarkers start the undoing half of a goose, sql-migrate, tern or dbmate file.
// They are written without spaces, which the tools are lenient about.
var downMarkers = []string{"--+goosedown", "--+migratedown", "----createabove/dropbelow----", "--migrate:down"}

// ReadMigration reads the part of a schema file that builds the schema. Lines
// keep their numbers.
func ReadMigration(path string) (*File, error) {
	file, err := ReadSQL(path)
	if err != nil {
		return nil, err
	}
	var up strings.Builder
	up.Grow(len(file.Text))
	for line := range strings.Lines(file.Text) {
		if isDownMarker(line) {
			break
		}
		if isPsqlCommand(line) {
			line = "\n"
		}
		up.WriteString(line)
	}
	if up.Len() == len(file.Text) {
		return file, nil
	}
	return New(path, up.String()), nil
}

func isDownMarker(line string) bool {
	if !strings.HasPrefix(line, "--") {
		return false
	}
	packed := strings.ToLower(strings.Map(dropSpace, line))
	return slices.ContainsFunc(downMarkers, func(marker string) bool { return strings.HasPrefix(packed, marker) })
}

func dropSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return -1
	}
	return r
}

func isPsqlCommand(line string) bool {
	return len(line) > 1 && line[0] == '\\' && strings.Contains("abcdefghijklmnopqrstuvwxyz!?;", strings.ToLower(line[1:2]))
}
