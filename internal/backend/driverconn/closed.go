package driverconn

import "syscall"

// Closed reports whether the connection has been closed on this side. It is false if that cannot be seen.
//
// The connection may be in use, so Closed calls none of net.Conn's methods. Each one that fails
// after Close has an effect before it: even clearing a deadline would undo a write's timeout.
func (d Details) Closed() bool {
	if d.ended == nil {
		_, isSystem := d.Socket.(syscall.Conn)
		return isSystem && !d.hasDescriptor()
	}
	select {
	case <-d.ended:
		return true
	default:
		return false
	}
}

// canWatch reports whether Closed works on a connection that is open. On lib/pq it needs the system's own socket.
func (d Details) canWatch() bool { return d.ended != nil || d.hasDescriptor() }

// hasDescriptor reports whether the socket is the system's own, and open.
func (d Details) hasDescriptor() bool {
	system, ok := d.Socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	return err == nil && raw.Control(func(uintptr) {}) == nil
}
