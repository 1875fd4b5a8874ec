package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

func withPool(t *testing.T, test func(*pgxpool.Pool) error) {
	if os.Getenv(scratch.Variable(sqlock.PostgreSQL)) == "" && os.Getenv("CI") != "true" {
		t.Skip("there is no PostgreSQL server")
	}
	if err := withDatabase(t.Context(), test); err != nil {
		t.Fatal(err)
	}
}

func TestSeatsAreSoldOnceAndOnlyWithTheirTickets(t *testing.T) {
	withPool(t, func(pool *pgxpool.Pool) error {
		o, err := newOffice(t.Context(), pool)
		if err != nil {
			return err
		}
		send := func(method, path, key, body string) *httptest.ResponseRecorder {
			request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Idempotency-Key", key)
			o.routes().ServeHTTP(response, request)
			return response
		}
		expect := func(response *httptest.ResponseRecorder, status int, text string) {
			t.Helper()
			if response.Code != status || !strings.Contains(response.Body.String(), text) {
				t.Errorf("got %d %s, want %d with %q", response.Code, response.Body, status, text)
			}
		}
		expect(send("POST", "/events", "", `{"title": "Encore", "price": 12.50, "tags": ["jazz"], "seats_left": 10}`), http.StatusOK, `"tags":["jazz"]`)
		expect(send("POST", "/events/2/orders", "a", `{"guests": ["Ann"]}`), http.StatusNotFound, "")
		expect(send("POST", "/events/1/orders", "a", `{"guests": ["Ann", "Ann"]}`), http.StatusBadRequest, "twice")
		first := send("POST", "/events/1/orders", "a", `{"guests": ["Ann", "Bo"]}`)
		expect(first, http.StatusOK, `"total":25.00`)
		id, _, _ := strings.Cut(first.Body.String(), ",")
		expect(send("POST", "/events/1/orders", "a", `{"guests": ["Ann", "Bo"]}`), http.StatusOK, id)

		var sold atomic.Int32
		var buyers sync.WaitGroup
		for i := range 30 {
			buyers.Go(func() {
				response := send("POST", "/events/1/orders", fmt.Sprint(i), `{"guests": ["Cy"]}`)
				if response.Code == http.StatusOK {
					sold.Add(1)
				} else {
					expect(response, http.StatusConflict, "not enough seats")
				}
			})
		}
		buyers.Wait()
		expect(send("GET", "/events/1/guests", "", ""), http.StatusOK, `["Ann","Bo"`+strings.Repeat(`,"Cy"`, 8)+"]")
		if sold.Load() != 8 {
			t.Errorf("%d buyers got one of the last 8 seats", sold.Load())
		}
		return nil
	})
}
