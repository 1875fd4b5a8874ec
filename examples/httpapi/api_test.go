package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlock/sqlock/examples/scratch"
)

// A client talks to a service of its own.
type client struct {
	*testing.T
	db      *sql.DB
	address string
	stop    func()
}

type response struct {
	status     int
	etag, body string
}

func onEachServer(t *testing.T, test func(c client)) {
	servers, err := scratch.Servers()
	for _, server := range servers {
		t.Run(string(server.Dialect), func(t *testing.T) {
			t.Parallel()
			err := server.WithShop(t.Context(), func(ctx context.Context, db *sql.DB) error {
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					return err
				}
				ctx, stop := context.WithCancel(ctx)
				defer stop()
				served := make(chan error, 1)
				go func() { served <- serve(ctx, db, listener); _ = listener.Close() }()
				test(client{t, db, listener.Addr().String(), stop})
				stop()
				return <-served
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (c client) send(method, path, body string, header ...string) response {
	request, _ := http.NewRequestWithContext(c.Context(), method, "http://"+c.address+path, strings.NewReader(body))
	if request.Close = true; len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	got, err := http.DefaultClient.Do(request)
	if err != nil {
		c.Error(err)
		return response{}
	}
	defer func() { _ = got.Body.Close() }()
	text, _ := io.ReadAll(got.Body)
	return response{got.StatusCode, got.Header.Get("ETag"), string(text)}
}

func (c client) stock(units int) (id string) {
	created := c.send("POST", "/products", fmt.Sprintf(`{"sku": "lamp", "name": "Lamp", "price": "9.50", "stock": %d}`, units))
	var product struct{ ID string }
	if err := json.Unmarshal([]byte(created.body), &product); err != nil || created.status != http.StatusCreated {
		c.Fatal(created, err)
	}
	return product.ID
}

func (c client) order(id, key string, quantity int) response {
	return c.send("POST", "/orders", fmt.Sprintf(`{"product_id": %q, "buyer": "b", "quantity": %d}`, id, quantity), "Idempotency-Key", key)
}

// race sends n requests at once, and checks how many got each status.
func (c client) race(n int, want map[int]int, send func(i int) response) []response {
	c.Helper()
	responses, start := make([]response, n), make(chan struct{})
	var clients sync.WaitGroup
	for i := range n {
		clients.Go(func() { <-start; responses[i] = send(i) })
	}
	close(start)
	clients.Wait()
	got := map[int]int{}
	for _, r := range responses {
		got[r.status]++
	}
	if !maps.Equal(got, want) {
		c.Errorf("the statuses are %v, not %v", got, want)
	}
	return responses
}

func (c client) expectBooks(orders, left int) {
	c.Helper()
	var got [2]int
	if err := c.db.QueryRow("SELECT (SELECT count(*) FROM orders), quantity FROM stocks").Scan(&got[0], &got[1]); err != nil || got != [2]int{orders, left} {
		c.Errorf("orders and units left are %v, not %d and %d: %v", got, orders, left, err)
	}
}

func TestOneOfManyEditorsWins(t *testing.T) {
	onEachServer(t, func(c client) {
		path := "/products/" + c.stock(1)
		seen := c.send("GET", path, "").etag
		for _, r := range c.race(20, map[int]int{200: 1, 412: 19}, func(i int) response {
			return c.send("PUT", path, fmt.Sprintf(`{"name": "Lamp %d", "price": "10"}`, i), "If-Match", seen)
		}) {
			if r.status == http.StatusOK && (r != c.send("GET", path, "") || r.etag == seen) {
				c.Errorf("the winner got %v", r)
			}
		}
	})
}

func TestOneETagCoversAnOrderAndItsLines(t *testing.T) {
	onEachServer(t, func(c client) {
		c.order(c.stock(5), "k", 5)
		const edit = `{"buyer": "Ann", "lines": [{"address": "Elm", "quantity": 1}]}`
		edited := c.send("PUT", "/orders/1", edit, "If-Match", c.send("GET", "/orders/1", "").etag)
		if edited.status != http.StatusOK || edited != c.send("GET", "/orders/1", "") {
			c.Fatal(edited)
		}
		// Four units are left for other lines.
		c.race(10, map[int]int{200: 2, 409: 8}, func(i int) response {
			return c.send("PUT", fmt.Sprint("/orders/1/lines/", i+2), `{"address": "Oak", "quantity": 2}`)
		})
		if late := c.send("PUT", "/orders/1", edit, "If-Match", edited.etag); late.status != http.StatusPreconditionFailed {
			c.Errorf("an edit that has not seen the new lines got %v", late)
		}
		if now := c.send("GET", "/orders/1", ""); strings.Count(now.body, "Oak") != 2 {
			c.Error(now)
		}
		c.race(1, map[int]int{404: 1}, func(int) response { return c.send("PUT", "/orders/2/lines/1", `{"address": "Oak", "quantity": 1}`) })
	})
}

func TestBuyersGetNoMoreThanThereIs(t *testing.T) {
	onEachServer(t, func(c client) {
		id := c.stock(21)
		c.race(40, map[int]int{201: 10, 409: 30}, func(i int) response { return c.order(id, fmt.Sprint(i), 2) })
		c.expectBooks(10, 1)
	})
}

func TestARepeatedOrderGetsTheFirstResponse(t *testing.T) {
	onEachServer(t, func(c client) {
		id := c.stock(5)
		// A refusal leaves the key free.
		c.race(1, map[int]int{409: 1}, func(int) response { return c.order(id, "k", 6) })
		responses := c.race(20, map[int]int{201: 20}, func(int) response { return c.order(id, "k", 5) })
		for _, r := range responses {
			if r != responses[0] {
				c.Errorf("%v differs from %v", r, responses[0])
			}
		}
		c.race(1, map[int]int{422: 1}, func(int) response { return c.order(id, "k", 1) })
		c.expectBooks(1, 0)
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	onEachServer(t, func(c client) {
		id, edit := c.stock(1), `{"name": "a", "price": "1"}`
		for i, test := range []struct {
			want int
			got  response
		}{
			{428, c.send("PUT", "/products/"+id, edit)},
			{412, c.send("PUT", "/products/"+id, edit, "If-Match", `W/"1"`)},
			{400, c.send("PUT", "/products/"+id, `{"name": "a", "price": "-1"}`, "If-Match", `"1"`)},
			{404, c.send("GET", "/products/lamp", "")},
			{404, c.order("00000000-0000-0000-0000-000000000000", "k", 1)},
			{400, c.order(id, "", 1)},
			{400, c.order(id, "k", -1)},
			{400, c.send("POST", "/products", strings.Repeat(" ", maxBody)+edit)},
			{409, c.send("POST", "/products", `{"sku": "lamp", "name": "a", "price": "1"}`)},
		} {
			if test.got.status != test.want {
				c.Errorf("request %d got %v, not %d", i, test.got, test.want)
			}
		}
		c.expectBooks(0, 1)
	})
}

func TestShuttingDownFinishesAnOrderThatHasBegun(t *testing.T) {
	onEachServer(t, func(c client) {
		id := c.stock(1)
		rival, err := c.db.Begin()
		if err == nil {
			_, err = rival.Exec("UPDATE stocks SET reserved = 1")
		}
		if err != nil {
			c.Fatal(err)
		}
		await := func(reached func() bool) {
			for deadline := time.Now().Add(time.Minute); !reached() && time.Now().Before(deadline); {
				time.Sleep(time.Millisecond)
			}
		}
		ordered := make(chan response)
		go func() { ordered <- c.order(id, "k", 1) }()
		await(func() bool { return c.db.Stats().InUse == 2 })
		c.stop()
		await(func() bool {
			conn, err := net.Dial("tcp", c.address)
			return err != nil || conn.Close() != nil
		})
		if err, r := rival.Rollback(), <-ordered; err != nil || r.status != http.StatusCreated {
			c.Error(r, err)
		}
		c.expectBooks(1, 0)
	})
}
