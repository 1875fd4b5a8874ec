// Withservers runs a command with a DSN in its environment for each database
// server. It starts throwaway servers for those that have none, and removes them
// afterwards. With -optional, it runs the command even if it can have none.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/servers"
)

func main() {
	optional := flag.Bool("optional", false, "run the command with whichever servers can be had")
	if flag.Parse(); flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: withservers [-optional] COMMAND [ARGUMENT...]")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Or `make demo | head` would skip the clean-up.
	err := run(ctx, flag.Args(), *optional)
	stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, optional bool) error {
	started, missing := start(ctx)
	defer func() {
		for _, server := range started {
			if err := server.Remove(); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
		}
	}()
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case optional:
	case len(missing) == len(scratch.Dialects), len(missing) > 0 && os.Getenv("CI") == "true":
		return errors.New(errors.Join(missing...).Error()) // Flat, so that no exit status in it is taken for the command's.
	}
	// Last, where it will be seen.
	defer func() {
		for _, err := range missing {
			fmt.Fprintln(os.Stderr, "NOT RUN:", err)
		}
	}()

	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stdout, command.Stderr, command.Env = os.Stdout, os.Stderr, os.Environ()
	for _, server := range started {
		command.Env = append(command.Env, scratch.Variable(server.Dialect)+"="+server.DSN)
	}
	// The whole group is told, since `go test` does not pass signals on. It gets
	// time to drop the databases that it made.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGINT) }
	command.WaitDelay = 30 * time.Second
	return command.Run()
}

func start(ctx context.Context) (started []*servers.Server, missing []error) {
	var mu sync.Mutex
	note := func(server *servers.Server, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			missing = append(missing, err)
		} else {
			started = append(started, server)
		}
	}
	var starting sync.WaitGroup
	for _, dialect := range scratch.Dialects {
		if os.Getenv(scratch.Variable(dialect)) != "" {
			fmt.Fprintf(os.Stderr, "%s: using %s\n", dialect, scratch.Variable(dialect))
			continue
		}
		program, err := servers.Packages[dialect].Get(ctx)
		if err != nil {
			note(nil, err)
			continue
		}
		fmt.Fprintf(os.Stderr, "%s: starting %s\n", dialect, program.Version)
		starting.Go(func() { note(servers.Start(ctx, dialect, program)) })
	}
	starting.Wait()
	return started, missing
}
