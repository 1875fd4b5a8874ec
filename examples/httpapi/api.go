package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
)

const maxBody = 4 << 10

type api struct {
	runner *retry.Runner
	store  *shop.Store
}

func (a api) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /products", handler(a.createProduct))
	mux.Handle("GET /products/{id}", handler(a.getProduct))
	mux.Handle("PUT /products/{id}", handler(a.editProduct))
	mux.Handle("POST /orders", handler(a.placeOrder))
	mux.Handle("GET /orders/{id}", handler(a.getOrder))
	mux.Handle("PUT /orders/{id}", handler(a.editOrder))
	mux.Handle("PUT /orders/{id}/lines/{line}", handler(a.putLine))
	return http.MaxBytesHandler(mux, maxBody)
}

// A refusal is an error that the client is told as it is.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func invalid(message string) error { return refusal{http.StatusBadRequest, message} }

// explain keeps the server's own messages, which can hold other people's data, from the client.
func explain(err error) refusal {
	if known, ok := errors.AsType[refusal](err); ok {
		return known
	}
	switch {
	case errors.Is(err, sqlock.ErrNotFound):
		return refusal{http.StatusNotFound, "no such product or order"}
	case errors.Is(err, sqlock.ErrStale):
		return refusal{http.StatusPreconditionFailed, "it has changed; get it again"}
	case errors.Is(err, sqlock.ErrCondition):
		return refusal{http.StatusConflict, "sold out"}
	case errors.Is(err, sqlock.ErrExists):
		return refusal{http.StatusConflict, "the SKU is taken"}
	case errors.Is(err, sqlock.ErrKeyReused):
		return refusal{http.StatusUnprocessableEntity, "the Idempotency-Key was used for another order"}
	case errors.Is(err, sqlock.ErrCommitUnknown):
		return refusal{http.StatusServiceUnavailable, "the outcome is unknown; an order can be sent again with the same Idempotency-Key"}
	}
	slog.Error("a request failed", "error", err)
	return refusal{http.StatusInternalServerError, "nothing was changed"}
}

type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		refused := explain(err)
		reply(w, refused.status, map[string]string{"error": refused.message})
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}

func decode[T interface{ check() error }](r *http.Request) (body T, err error) {
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return body, invalid("the body is not the JSON expected: " + err.Error())
	}
	return body, body.check()
}

// isText reports whether a column of this width can hold s on every engine.
func isText(s string, width int) bool {
	return s != "" && utf8.RuneCountInString(s) <= width && !strings.Contains(s, "\x00")
}

func etag(version int64) string { return fmt.Sprintf(`"%d"`, version) }

func versionInIfMatch(r *http.Request) (version int64, _ error) {
	match := r.Header.Get("If-Match")
	if match == "" || match == "*" {
		return 0, refusal{http.StatusPreconditionRequired, "send the ETag in If-Match"}
	}
	if _, err := fmt.Sscanf(match, `"%d"`, &version); err != nil || match != etag(version) {
		return 0, sqlock.ErrStale
	}
	return version, nil
}
