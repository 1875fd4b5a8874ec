package main

import (
	"context"
	"regexp"
	"time"

	"github.com/sqlock/sqlock/tests/proxy"
)

func far(contender string) string { return contender + ", 1 ms away" }

var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// addFarContenders adds each contender once more, behind a proxy that delays all that it sends by 1 ms. It needs a server on loopback.
func (v *venue) addFarContenders(ctx context.Context, all map[string]operation) error {
	address := loopbackAddress.FindString(v.server.DSN)
	if address == "" {
		return nil
	}
	p, err := proxy.Start(address)
	if err != nil {
		return err
	}
	v.closers = append(v.closers, p.Close)
	server := v.server
	server.DSN = loopbackAddress.ReplaceAllString(server.DSN, p.Address())
	behind, err := open(server)
	if err != nil {
		return err
	}
	if v.server != v.owner {
		behind.owner = v.owner
	}
	v.closers = append(v.closers, behind.close)
	theirs, err := behind.contenders(ctx)
	for name, call := range theirs {
		all[far(name)] = call
	}
	p.Set(&proxy.Rule{Choose: func([]byte) proxy.Fault { return proxy.Delay }, Hold: func() { time.Sleep(time.Millisecond) }})
	return err
}
