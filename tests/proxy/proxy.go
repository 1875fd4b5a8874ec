// Package proxy is a TCP proxy on loopback that breaks connections at a chosen statement.
package proxy

import (
	"net"
	"sync"
	"sync/atomic"
)

// A Fault is what becomes of something that a client sent.
type Fault int

// The faults.
const (
	// None passes it on.
	None Fault = iota
	// CutBefore closes both sides, and the server never gets it.
	CutBefore
	// CutAfter lets the server run it, and closes both sides in place of the reply.
	CutAfter
	// DeliverLate closes the client's side at once, and passes it on after Rule.Hold returns.
	DeliverLate
	// Delay passes it on after Rule.Hold returns, and breaks nothing.
	Delay
	// SilenceBefore passes on nothing more in either direction, not even that a side has closed. The server never gets it.
	SilenceBefore
	// SilenceAfter is SilenceBefore, but the server gets this one thing.
	SilenceAfter
)

// A Rule chooses a fault for each thing that clients send. It is called concurrently.
type Rule struct {
	Choose func(sent []byte) Fault
	Hold   func()
}

// A Proxy relays to one server.
type Proxy struct {
	listener net.Listener
	server   atomic.Pointer[string]
	rule     atomic.Pointer[Rule]
	running  sync.WaitGroup
	// closed ends the silent connections.
	closed chan struct{}
	// Sends counts what clients sent, which is about their round trips.
	Sends atomic.Int64
	// ToPooler says that the server is a pooler, which drops a client that stops sending without waiting for its statement.
	ToPooler atomic.Bool
}

// Start listens on a free loopback port.
func Start(server string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, closed: make(chan struct{})}
	p.Point(server)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.relay(client) })
		}
	})
	return p, nil
}

// Address is where clients connect.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Point sends new connections to a server.
func (p *Proxy) Point(server string) { p.server.Store(&server) }

// Set replaces the rule. Nil passes everything on.
func (p *Proxy) Set(rule *Rule) { p.rule.Store(rule) }

// Close stops listening, and waits until the clients have closed their connections.
func (p *Proxy) Close() {
	if p.listener.Close() == nil {
		close(p.closed)
	}
	p.running.Wait()
}

func (p *Proxy) relay(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", *p.server.Load())
	if err != nil {
		return
	}
	defer server.Close()

	var swallow, silent atomic.Bool
	replied := make(chan struct{})
	p.running.Go(func() {
		defer close(replied)
		pump(server, func(reply []byte) bool { return silent.Load() || !swallow.Load() && send(client, reply) })
		if !silent.Load() {
			_ = client.Close()
		}
	})
	pump(client, func(sent []byte) bool {
		p.Sends.Add(1)
		rule, fault := p.rule.Load(), None
		if rule != nil {
			fault = rule.Choose(sent)
		}
		switch fault {
		case None:
			return send(server, sent)
		case CutBefore:
			return false
		case Delay:
			rule.Hold()
			return send(server, sent)
		case SilenceBefore, SilenceAfter:
			silent.Store(true)
			if fault == SilenceAfter {
				send(server, sent)
			}
			p.staySilent(client, replied)
			return false
		case DeliverLate:
			_ = client.Close()
			rule.Hold()
		}
		swallow.Store(true)
		send(server, sent)
		if !p.ToPooler.Load() {
			_ = server.(*net.TCPConn).CloseWrite() // Some of MySQL's messages have no reply.
		}
		<-replied
		return false
	})
}

// staySilent returns when both sides have closed, or the proxy has.
func (p *Proxy) staySilent(client net.Conn, serverGone <-chan struct{}) {
	clientGone := make(chan struct{})
	p.running.Go(func() {
		defer close(clientGone)
		pump(client, func([]byte) bool { return true })
	})
	for _, gone := range []<-chan struct{}{clientGone, serverGone} {
		select {
		case <-gone:
		case <-p.closed:
		}
	}
}

func pump(from net.Conn, handle func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !handle(buffer[:n]) {
			return
		}
	}
}

func send(to net.Conn, data []byte) bool {
	_, err := to.Write(data)
	return err == nil
}
