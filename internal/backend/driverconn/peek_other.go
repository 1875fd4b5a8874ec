//go:build !unix

package driverconn

// HasSpoken is false on a system whose sockets cannot be asked.
func (Details) HasSpoken() bool { return false }
