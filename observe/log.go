package observe

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
)

// Log returns an observer that writes to logger or, if that is nil, to [slog.Default].
//
// An unknown commit is an error. A transaction that gives up on a conflict or a lost
// connection is a warning, as is a replica that fails. Contention, lost connections
// and settled commits are information, and the rest is for debugging.
func Log(logger *slog.Logger) Observer { return log{logger} }

type log struct{ logger *slog.Logger }

func (log) Start(ctx context.Context) context.Context { return ctx }

func (l log) Observe(ctx context.Context, e Event) {
	logger, level := cmp.Or(l.logger, slog.Default()), levelOf(e)
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("outcome", string(e.Outcome)), slog.String("table", e.Table), slog.String("operation", e.Operation),
		slog.String("code", e.Code), slog.Int("attempts", e.Attempts), slog.Int("calls", e.Calls), slog.Duration("duration", e.Duration),
		slog.String("way", string(e.Way)), slog.String("reason", e.Reason),
	}
	unset := []slog.Value{slog.StringValue(""), slog.IntValue(0), slog.DurationValue(0)}
	attrs = slices.DeleteFunc(attrs, func(a slog.Attr) bool { return slices.ContainsFunc(unset, a.Value.Equal) })
	logger.LogAttrs(ctx, level, "sqlock "+string(e.Kind), attrs...)
}

func levelOf(e Event) slog.Level {
	lost := e.Outcome == Disconnected
	switch {
	case e.Kind == Transaction && e.Outcome == CommitUnknown:
		return slog.LevelError
	case e.Kind == Transaction && (lost || e.Outcome == Conflict), e.Kind == Replica && (lost || e.Outcome == Failed):
		return slog.LevelWarn
	case e.Kind == Contention, e.Kind == Settle, e.Kind == Attempt && lost:
		return slog.LevelInfo
	}
	return slog.LevelDebug
}
