//go:build !unix

package driverconn

import "net"

// peekAt returns nil on a system whose sockets cannot be asked.
func peekAt(net.Conn) func() bool { return nil }
