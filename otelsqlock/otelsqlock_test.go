package otelsqlock_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/otelsqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
)

func newObserver(t *testing.T) (observe.Observer, *tracetest.SpanRecorder, *sdkmetric.ManualReader) {
	spans, metrics := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	observer, err := otelsqlock.New(otelsqlock.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics)),
		Attributes:     []attribute.KeyValue{attribute.String("db.namespace", "shop")},
	})
	if err != nil {
		t.Fatal(err)
	}
	return observer, spans, metrics
}

func text(attributes ...attribute.KeyValue) string {
	set := attribute.NewSet(attributes...)
	return set.Encoded(attribute.DefaultEncoder())
}

func TestATransactionIsOneSpanAroundItsAttempts(t *testing.T) {
	observer, spans, _ := newObserver(t)
	runner := sqlocktest.NewRunner(t, retry.Config{Observer: observer})
	sqlocktest.Force(t, runner, sqlocktest.Conflict, 1)
	var inside trace.SpanContext
	err := runner.Do(t.Context(), func(ctx context.Context, _ *retry.Tx) error {
		inside = trace.SpanContextFromContext(ctx)
		return nil
	})
	if err != nil || len(spans.Ended()) != 1 {
		t.Fatalf("%v, and %d spans", err, len(spans.Ended()))
	}
	span := spans.Ended()[0]
	got := text(span.Attributes()...)
	for _, event := range span.Events() {
		got += " " + event.Name
	}
	const want = "db.namespace=shop,db.system.name=postgresql,sqlock.attempts=2 sqlock.attempt sqlock.contention sqlock.backoff sqlock.attempt"
	if got != want || !span.SpanContext().Equal(inside) || span.Status().Code != codes.Unset {
		t.Errorf("got %s, with status %v", got, span.Status())
	}
}

func TestAFailureOrAPanicEndsTheSpanWithoutItsText(t *testing.T) {
	observer, spans, _ := newObserver(t)
	runner := sqlocktest.NewRunner(t, retry.Config{Observer: observer})
	_ = runner.Do(t.Context(), func(context.Context, *retry.Tx) error { return errors.New("secret") }, retry.IdempotencyKey("secret"))
	func() {
		defer func() { _ = recover() }()
		_ = runner.Do(t.Context(), func(context.Context, *retry.Tx) error { panic("secret") })
	}()
	if len(spans.Ended()) != 2 {
		t.Fatalf("%d spans ended", len(spans.Ended()))
	}
	for _, span := range tracetest.SpanStubsFromReadOnlySpans(spans.Ended()) {
		if all := fmt.Sprintf("%+v", span); span.Status.Code != codes.Error || strings.Contains(all, "secret") {
			t.Error(all)
		}
	}
}

func TestMetricsSayWhichTableIsContendedAndHowBadly(t *testing.T) {
	observer, spans, metrics := newObserver(t)
	for _, e := range []observe.Event{
		{Kind: observe.Call, Operation: "Lock", Outcome: observe.Conflict, Code: "1213", Duration: 2 * time.Second},
		{Kind: observe.Contention, Outcome: observe.Stale},
		{Kind: observe.Contention, Outcome: observe.Stale},
		{Kind: observe.Queue, Outcome: observe.OK, Duration: time.Second / 2},
		{Kind: observe.Batch, Outcome: observe.OK, Calls: 40, Way: observe.InTurn, Reason: "audit"},
	} {
		e.Dialect, e.Table = sqlock.MariaDB, "stocks"
		observer.Observe(t.Context(), e)
	}
	var collected metricdata.ResourceMetrics
	if err := metrics.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			got[m.Name] = fmt.Sprintln(data.DataPoints[0].Value, text(data.DataPoints[0].Attributes.ToSlice()...))
		case metricdata.Histogram[int64]:
			got[m.Name] = fmt.Sprintln(data.DataPoints[0].Sum, text(data.DataPoints[0].Attributes.ToSlice()...))
		case metricdata.Histogram[float64]:
			got[m.Name] = fmt.Sprintln(data.DataPoints[0].Sum, text(data.DataPoints[0].Attributes.ToSlice()...))
		}
	}
	const table, system = " db.collection.name=stocks,db.namespace=shop,", "db.system.name=mariadb"
	if want := map[string]string{
		"db.client.operation.duration": "2" + table + "db.operation.name=Lock,db.response.status_code=1213," + system + ",error.type=conflict\n",
		"sqlock.contention":            "2" + table + system + ",error.type=stale\n",
		"sqlock.queue.duration":        "0.5" + table + system + "\n",
		"sqlock.batch.size":            "40" + table + system + ",sqlock.reason=audit,sqlock.way=in_turn\n",
	}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if call := spans.Ended()[0]; call.Name() != "Lock stocks" || call.SpanKind() != trace.SpanKindClient || call.EndTime().Sub(call.StartTime()) < 2*time.Second {
		t.Errorf("the call's span is %+v", call)
	}
}

func TestTheZeroConfigTakesTheGlobalProviders(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))

	observer, err := otelsqlock.New(otelsqlock.Config{}) // the global providers
	if err != nil {
		t.Fatal(err)
	}

	config := retry.Config{Observer: observe.All(observer, observe.Log(nil))}
	err = sqlocktest.NewRunner(t, config).Do(t.Context(), func(context.Context, *retry.Tx) error { return nil })
	if err != nil || len(spans.Ended()) != 1 {
		t.Errorf("%v, and %d spans", err, len(spans.Ended()))
	}
}
