// Package otelsqlock turns what a runner does into OpenTelemetry's spans and
// metrics, named by its conventions for databases. None holds a row's values or key.
package otelsqlock

import (
	"cmp"
	"context"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqlock/sqlock/observe"
)

const scope = "github.com/sqlock/sqlock/otelsqlock"

// Config says where spans and metrics go. The zero value takes the global providers.
type Config struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Attributes go on every span and measurement, to tell one database from another.
	Attributes []attribute.KeyValue
}

// New returns an observer for retry.Config.
func New(config Config) (observe.Observer, error) {
	meter := cmp.Or(config.MeterProvider, otel.GetMeterProvider()).Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	instruments, err := newInstruments(meter)
	if err != nil {
		return nil, fmt.Errorf("sqlock: making its metrics: %w", err)
	}
	tracer := cmp.Or(config.TracerProvider, otel.GetTracerProvider()).Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
	return &observer{tracer: tracer, instruments: instruments, common: config.Attributes}, nil
}

type observer struct {
	tracer trace.Tracer
	instruments
	common []attribute.KeyValue
}

func (o *observer) Observe(ctx context.Context, e observe.Event) {
	attributes := o.attributes(e)
	o.measure(ctx, e, metric.WithAttributes(attributes...))
	o.trace(ctx, e, attributes)
}

func (o *observer) attributes(e observe.Event) []attribute.KeyValue {
	// Each dialect is spelled as the conventions spell it.
	all := append([]attribute.KeyValue{semconv.DBSystemNameKey.String(string(e.Dialect))}, o.common...)
	for _, a := range []attribute.KeyValue{
		semconv.DBCollectionName(e.Table), semconv.DBOperationName(e.Operation), semconv.DBResponseStatusCode(e.Code),
		attribute.String("sqlock.way", string(e.Way)), attribute.String("sqlock.reason", e.Reason),
	} {
		if a.Value.AsString() != "" {
			all = append(all, a)
		}
	}
	if e.Outcome != observe.OK {
		all = append(all, semconv.ErrorTypeKey.String(string(e.Outcome)))
	}
	return all
}
