package servers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

const startLimit = 2 * time.Minute

// A Server is a throwaway server, with a random password, in a temporary folder.
type Server struct {
	scratch.Server
	Port int

	program  Program
	host     Host
	dir      string
	password string
	args     []string
	process  *exec.Cmd
	exited   chan struct{}
}

// Start runs a new server with extra arguments.
func Start(ctx context.Context, dialect sqlock.Dialect, program Program, extra ...string) (*Server, error) {
	s := &Server{Server: scratch.Server{Dialect: dialect}, program: program, password: rand.Text()}
	return s.start(ctx, (*Server).initialize, extra)
}

// peer returns a server, not started yet, with the same program and password.
func (s *Server) peer() *Server {
	return &Server{Server: scratch.Server{Dialect: s.Dialect}, program: s.program, password: s.password}
}

// on places a server that has not started yet.
func (s *Server) on(host Host) *Server {
	s.host = host
	return s
}

func (s *Server) start(ctx context.Context, initialize func(*Server, context.Context) error, extra []string) (*Server, error) {
	err := s.prepare(ctx, initialize)
	if err == nil {
		s.args = append(s.args, extra...)
		err = s.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", s.Dialect, err), s.Remove())
	}
	return s, nil
}

// prepare gives the server its folder, its port and its data.
func (s *Server) prepare(ctx context.Context, initialize func(*Server, context.Context) error) (err error) {
	s.host = cmp.Or(s.host, Local)
	if s.dir, err = os.MkdirTemp("", "sqlock-"+string(s.Dialect)+"-"); err != nil {
		return err
	}
	if err := handOver(s.dir); err != nil {
		return err
	}
	if s.Port, err = s.host.FreePort(); err != nil {
		return err
	}
	return initialize(s, ctx)
}

// Address is the server's host and port.
func (s *Server) Address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

// At returns the server as reached at another address.
func (s *Server) At(address string) scratch.Server {
	return scratch.Server{Dialect: s.Dialect, DSN: strings.Replace(s.DSN, s.Address(), address, 1)}
}

// Restart starts a server that is not running, on its old data and port, and
// waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := s.program.command(context.Background(), s.program.Path, s.args...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := errors.Join(handOver(log.Name()), s.host.Start(process)); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // The log says why.
		close(exited)
	}()

	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		if err = s.Run(ctx, "SELECT 1"); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		printed, _ := os.ReadFile(log.Name())
		return fmt.Errorf("it did not answer: %w\n%s", err, tail(printed))
	}
}

// Kill ends the server and its helpers with SIGKILL, as a crash would.
func (s *Server) Kill() {
	pid := s.process.Process.Pid
	_ = s.process.Process.Signal(syscall.SIGSTOP) // So that it starts no more helpers.
	awaitState(pid, stopped, dead)                // It may be forking one just now.
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, pid))
	var helpers []int
	for child := range strings.FieldsSeq(string(children)) {
		if id, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(id, syscall.SIGKILL)
			helpers = append(helpers, id)
		}
	}
	// PostgreSQL does not start while one of them still has its shared memory.
	for _, id := range helpers {
		awaitState(id, dead)
	}
	s.stop(syscall.SIGKILL)
}

// Pause stops the server's process where it is, until resume is called.
func (s *Server) Pause() (resume func()) {
	_ = s.process.Process.Signal(syscall.SIGSTOP)
	awaitState(s.process.Process.Pid, stopped, dead)
	return func() { _ = s.process.Process.Signal(syscall.SIGCONT) }
}

// These are the states of a process, as /proc/PID/stat shows them after its name.
const stopped, dead = ") T ", ") Z "

// awaitState returns once a process is in one of these states, or is gone.
func awaitState(pid int, states ...string) {
	for deadline := time.Now().Add(startLimit); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil || slices.ContainsFunc(states, func(state string) bool { return strings.Contains(string(stat), state) }) {
			return
		}
	}
}

// Remove ends the server and deletes its data.
func (s *Server) Remove() error {
	if s.Dialect == sqlock.PostgreSQL {
		s.stop(syscall.SIGQUIT) // It is as quick, and frees the shared memory.
	}
	s.stop(syscall.SIGKILL)
	return os.RemoveAll(s.dir)
}

func (s *Server) stop(signal syscall.Signal) {
	if s.process == nil {
		return
	}
	_ = s.process.Process.Signal(signal) // It may have exited.
	select {
	case <-s.exited:
	case <-time.After(startLimit):
	}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) writeFile(name, text string) error {
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		return err
	}
	return handOver(s.path(name))
}

// run runs a program that comes with the server.
func (s *Server) run(ctx context.Context, name string, args ...string) error {
	_, err := output(s.program.command(ctx, s.program.sibling(name), args...))
	return err
}
