//go:build unix

package driverconn

import (
	"errors"
	"net"
	"syscall"
)

// peekAt returns the function behind HasSpoken, or nil if the socket cannot be checked.
func peekAt(socket net.Conn) func() bool {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return func() bool { return true }
	}
	var spoken bool
	peek := func(socket uintptr) {
		var first [1]byte
		_, _, err := syscall.Recvfrom(int(socket), first[:], syscall.MSG_PEEK) // Go's sockets do not block.
		spoken = !errors.Is(err, syscall.EAGAIN)
	}
	return func() bool { return raw.Control(peek) != nil || spoken }
}
