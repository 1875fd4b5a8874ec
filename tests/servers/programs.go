// Package servers finds or installs database servers, and runs throwaway ones on loopback.
package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
)

// A Package is a program and the ways to get it.
type Package struct {
	Name string
	// programs are the names that it goes by, and accepts judges its --version.
	programs []string
	accepts  func(version string) bool
	// folders are globs for where it is kept off the PATH, under / or an unpacked package.
	folders []string
	conda   string
	debian  []string
	// unstable is set if only Debian's unstable suite has the packages.
	unstable bool
	// command is what a user can run to add it.
	command string
}

// Packages has the server for each dialect.
var Packages = map[sqlock.Dialect]Package{
	sqlock.PostgreSQL: {
		Name: "postgresql", programs: []string{"postgres"}, accepts: says("PostgreSQL"),
		folders: []string{"usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin"},
		conda:   "postgresql", debian: []string{"postgresql"}, command: "sudo apt-get install postgresql",
	},
	sqlock.MySQL: {
		Name: "mysql", programs: []string{"mysqld"}, accepts: func(v string) bool { return !says("MariaDB")(v) },
		folders: []string{"usr/sbin", "usr/local/mysql/bin", "opt/homebrew/opt/mysql*/bin"},
		conda:   "mysql-server=8.4", command: "micromamba create -y -p " + filepath.Join(Cache(), "mysql") + " -c conda-forge mysql-server=8.4",
	},
	sqlock.MariaDB: {
		Name: "mariadb", programs: []string{"mariadbd", "mysqld"}, accepts: says("MariaDB"),
		folders: []string{"usr/sbin", "usr/libexec", "opt/homebrew/opt/mariadb*/bin"},
		debian:  []string{"mariadb-server-core", "mariadb-client-core"}, command: "sudo apt-get install mariadb-server",
	},
}

// RecentPostgreSQL has transaction_timeout, which Debian's version may lack.
var RecentPostgreSQL = postgreSQLOfVersion("18")

// OldPostgreSQL is the last version in which each number in an interval's text must fit in 32 bits.
var OldPostgreSQL = postgreSQLOfVersion("14")

func postgreSQLOfVersion(major string) Package {
	name, conda := "postgresql-"+major, "postgresql="+major
	return Package{
		Name: name, programs: []string{"postgres"}, accepts: says("(PostgreSQL) " + major + "."),
		folders: Packages[sqlock.PostgreSQL].folders, conda: conda,
		command: "micromamba create -y -p " + filepath.Join(Cache(), name) + " -c conda-forge " + conda,
	}
}

func says(word string) func(string) bool {
	return func(version string) bool { return strings.Contains(version, word) }
}

// A Program is an installed server that can be run.
type Program struct {
	Path, Version string
	// env lets an unpacked package find its libraries.
	env []string
	// loader runs a program that cannot use the machine's C library.
	loader string
}

// Cache is where packages are installed. Servers refuse to run as root, so root's
// is outside its home, where another user can reach it.
func Cache() string {
	dir, err := os.UserCacheDir()
	switch {
	case os.Geteuid() == 0:
		dir = "/var/cache"
	case err != nil:
		dir = os.TempDir()
	}
	return filepath.Join(dir, "sqlock")
}

// Get returns the program, which it installs if the machine has none.
func (p Package) Get(ctx context.Context) (Program, error) {
	unlock, err := p.lock()
	if err != nil {
		return Program{}, err
	}
	defer unlock()
	if program, ok := p.find(ctx); ok {
		return program, nil
	}
	var errs []error
	for _, install := range []func(context.Context, string) error{p.installFromConda, p.unpackFromDebian} {
		err := install(ctx, p.prefix())
		if err == nil {
			if program, ok := p.find(ctx); ok {
				return program, nil
			}
			err = fmt.Errorf("it was installed in %s, but does not run", p.prefix())
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			errs = append(errs, err, os.RemoveAll(p.prefix()))
		}
	}
	return Program{}, errors.Join(append(errs, fmt.Errorf("%s is missing; to add it: %s", p.Name, p.command))...)
}

func (p Package) prefix() string { return filepath.Join(Cache(), p.Name) }

func (p Package) find(ctx context.Context) (Program, bool) {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, root := range []string{"/", p.prefix()} {
		for _, pattern := range append([]string{"bin"}, p.folders...) {
			matches, _ := filepath.Glob(filepath.Join(root, pattern))
			slices.Reverse(matches) // The newest first.
			folders = append(folders, matches...)
		}
	}
	for _, folder := range folders {
		for _, name := range p.programs {
			if program, ok := p.try(ctx, filepath.Join(folder, name)); ok {
				return program, true
			}
		}
	}
	return Program{}, false
}

func (p Package) try(ctx context.Context, path string) (Program, bool) {
	program := Program{}
	if strings.HasPrefix(path, filepath.Join(p.prefix(), "usr")) {
		libraries, _ := filepath.Glob(filepath.Join(p.prefix(), "usr/lib/*-linux-*"))
		more, _ := filepath.Glob(filepath.Join(p.prefix(), "lib/*-linux-*"))
		more = append(more, filepath.Join(p.prefix(), "usr/lib", p.Name))
		program.env = []string{"LD_LIBRARY_PATH=" + strings.Join(append(libraries, more...), ":")}
		program.loader = p.loader()
	}
	var err error
	if program.Path, err = filepath.EvalSymlinks(path); err != nil {
		return program, false
	}
	version, err := program.command(ctx, program.Path, "--version").Output()
	program.Version, _, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(version), program.Path)), "\n")
	return program, err == nil && p.accepts(program.Version)
}

// sibling returns the path of a program that comes with the server.
func (p Program) sibling(name string) string {
	for _, folder := range []string{".", "../bin", "../scripts"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(p.Path), folder, name)); err == nil {
			return path
		}
	}
	return name
}

// base is the folder that has the program's bin and share.
func (p Program) base() string { return filepath.Dir(filepath.Dir(p.Path)) }
