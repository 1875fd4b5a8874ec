package method

import (
	"slices"

	"github.com/sqlock/sqlock/internal/runner"
)

// Options are what a caller gave a method. A call without any has nil.
type Options struct {
	runner.Options
	// invalid is why they cannot be used.
	invalid error
	given   []*runner.Option
}

// With returns o with more options.
func (o *Options) With(more []*runner.Option) *Options {
	if len(more) == 0 {
		return o
	}
	all := &Options{given: more}
	if o != nil {
		all.given = slices.Concat(o.given, more)
	}
	all.Options, all.invalid = runner.Apply(all.given)
	return all
}

// Check returns an error if the options cannot be used.
func (o *Options) Check() error {
	if o == nil {
		return nil
	}
	return o.invalid
}

// Plain returns the options as a runner takes them.
func (o *Options) Plain() *runner.Options {
	if o == nil {
		return new(runner.Options)
	}
	return &o.Options
}

// HasKey reports whether the call has an idempotency key.
func (o *Options) HasKey() bool { return o != nil && o.Key != "" }
