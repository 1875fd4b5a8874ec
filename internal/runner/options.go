package runner

import (
	"database/sql"
	"errors"
	"time"

	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/txn"
)

// Options are those of one Do. The zero value has the runner's defaults.
type Options struct {
	sql.TxOptions
	MaxAttempts int
	LockTimeout time.Duration
	AlsoRetry   []error
	// Key is the idempotency key.
	Key string

	// Route, if set, chooses each attempt's server.
	Route txn.Route
	// Private is set if only one repository call runs in the transaction.
	Private bool
	// CallersVersion is set for a write whose version another attempt would only send again.
	CallersVersion bool
}

// An Option is what is behind a retry.Option.
type Option func(*Options) error

// Collect applies retry.Options in order.
func Collect[O handle.Holder[Option]](list []O) (Options, error) {
	if len(list) == 0 {
		return Options{}, nil
	}
	var o Options
	for _, holder := range list {
		option := handle.Unwrap[Option](holder)
		if option == nil {
			continue
		}
		if err := (*option)(&o); err != nil {
			return o, err
		}
	}
	if o.Key != "" && o.ReadOnly {
		return o, errors.New("sqlock: an IdempotencyKey has to be written, so it cannot go with ReadOnly")
	}
	return o, nil
}
