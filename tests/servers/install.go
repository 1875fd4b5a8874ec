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
	"syscall"
)

func (p Package) installFromConda(ctx context.Context, prefix string) error {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err == nil && p.conda != "" {
			fmt.Fprintf(os.Stderr, "installing %s from conda-forge in %s\n", p.conda, prefix)
			_, err := output(exec.CommandContext(ctx, tool, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", p.conda))
			return err
		}
	}
	return errors.ErrUnsupported
}

// unpackFromDebian needs no root. Unlike apt-get install, it starts no service
// and removes no package that conflicts.
func (p Package) unpackFromDebian(ctx context.Context, prefix string) error {
	if _, err := exec.LookPath("apt-get"); err != nil || p.debian == nil {
		return errors.ErrUnsupported
	}
	fmt.Fprintf(os.Stderr, "unpacking Debian's %s in %s\n", p.debian[0], prefix)
	work, err := os.MkdirTemp("", "sqlock-apt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := errors.Join(os.MkdirAll(filepath.Join(work, "lists", "partial"), 0o755), os.MkdirAll(prefix, 0o755)); err != nil {
		return err
	}
	options := []string{"-q", "-o", "Dir::State::Lists=" + filepath.Join(work, "lists"), "-o", "Dir::Cache=" + work, "-o", "Debug::NoLocking=1"}
	apt := func(args ...string) (string, error) {
		command := exec.CommandContext(ctx, "apt-get", slices.Concat(options, args)...)
		command.Dir = work
		return output(command)
	}

	if _, err := apt("update"); err != nil {
		return err
	}
	if p.unstable {
		more, err := unstableOptions(apt, work)
		if err != nil {
			return err
		}
		options = append(options, more...)
		if _, err := apt("update"); err != nil {
			return err
		}
	}
	simulation, err := apt(append([]string{"install", "--simulate", "--no-install-recommends"}, p.debian...)...)
	if err != nil {
		return err
	}
	download := append([]string{"download"}, p.debian...)
	for line := range strings.Lines(simulation) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "Inst" {
			download = append(download, words[1])
		}
	}
	if _, err := apt(download...); err != nil {
		return err
	}
	archives, _ := filepath.Glob(filepath.Join(work, "*.deb"))
	for _, archive := range archives {
		if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "-x", archive, prefix)); err != nil {
			return err
		}
	}
	return nil
}

// output runs a command, and puts the end of what it printed in its error.
func output(command *exec.Cmd) (string, error) {
	printed, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, tail(printed))
	}
	return string(printed), nil
}

func tail(text []byte) string { return strings.TrimSpace(string(text[max(0, len(text)-2000):])) }

// lock keeps other test processes from finding a package half installed, or installing it too.
func (p Package) lock() (unlock func(), _ error) {
	if err := os.MkdirAll(Cache(), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(p.prefix() + ".lock")
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}
