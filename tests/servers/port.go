package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// A server binds its port seconds after that was chosen, and again when it restarts. So the
// port comes from below the range that the system gives to clients and to listeners on port 0.
const firstPort, ports = 12000, 18000

// reservations has a UDP socket on each port that was given out, so that no other process of the tests chooses it.
var reservations sync.Map

// FreePort returns a loopback port that nothing listens on, and keeps it for this process.
func FreePort() (_ int, err error) {
	for range 100 {
		port := firstPort + rand.IntN(ports)
		if err = reserve(net.JoinHostPort("127.0.0.1", strconv.Itoa(port))); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free port: %w", err)
}

func reserve(address string) error {
	reservation, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	reservations.Store(address, reservation)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
