package servers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// nobody is the user that root runs servers as.
const nobody = 65534

// command runs a server's program without root, and out of reach of the
// terminal's Ctrl-C, so that it is stopped only after its clients.
func (p Program) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, path, args...)
	if p.loader != "" {
		command = exec.CommandContext(ctx, p.loader, append([]string{path}, args...)...)
	}
	command.Dir = "/"
	// The user's own client settings, such as PGPORT or MYSQL_PWD, are for other servers.
	command.Env = append([]string{"LC_ALL=C", "TZ=UTC", "PATH=" + filepath.Dir(path) + ":" + os.Getenv("PATH")}, p.env...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(command.SysProcAttr)
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

// handOver gives a file or folder to the user that servers run as.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}
