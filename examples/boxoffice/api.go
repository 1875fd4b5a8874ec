package main

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/boxoffice/store"
)

const (
	maxBody   = 64 << 10
	maxGuests = 100
	maxKey    = 200
)

var errBadRequest = errors.New("the request is not valid")

func (o *office) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /events", endpoint(o.createEvent))
	mux.Handle("POST /events/{id}/orders", endpoint(o.createOrder))
	mux.Handle("GET /events/{id}/guests", endpoint(o.listGuests))
	return http.MaxBytesHandler(mux, maxBody)
}

func (o *office) createEvent(r *http.Request) (any, error) {
	var event store.InsertEventParams
	if json.NewDecoder(r.Body).Decode(&event) != nil || !event.Price.Valid {
		return nil, errBadRequest
	}
	return o.store.Events.Insert(r.Context(), event)
}

func (o *office) createOrder(r *http.Request) (any, error) {
	var order struct{ Guests []string }
	id, idErr := strconv.ParseInt(r.PathValue("id"), 10, 64)
	bodyErr := json.NewDecoder(r.Body).Decode(&order)
	key := r.Header.Get("Idempotency-Key")
	if idErr != nil || bodyErr != nil || len(order.Guests) == 0 || len(order.Guests) > maxGuests || slices.Contains(order.Guests, "") || key == "" || len(key) > maxKey {
		return nil, errBadRequest
	}
	return o.sell(r.Context(), key, id, order.Guests)
}

func (o *office) listGuests(r *http.Request) (any, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return nil, errBadRequest
	}
	return o.queries.ListGuests(r.Context(), id)
}

// An endpoint's result is sent as JSON, and its error as a status.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := e(r)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result)
	case errors.Is(err, errBadRequest):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, sqlock.ErrExists):
		http.Error(w, "a guest is named twice", http.StatusBadRequest)
	case errors.Is(err, sqlock.ErrNotFound):
		http.Error(w, "there is no such event", http.StatusNotFound)
	case errors.Is(err, sqlock.ErrCondition):
		http.Error(w, "there are not enough seats", http.StatusConflict)
	default: // The client may send the request again, with the same key.
		slog.Error("the request failed", "error", err)
		http.Error(w, "try again", http.StatusServiceUnavailable)
	}
}
