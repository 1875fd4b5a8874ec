package arena

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// InnoDB's status is the one source that both servers keep up to date. innodb_trx stands still while it is polled.
const innoDBStatus = "SHOW ENGINE INNODB STATUS"

var innoDBWaiter = regexp.MustCompile(`(?m)^LOCK WAIT .*\n(?:MySQL|MariaDB) thread id (\d+)`)

// MySQL's status leaves out a transaction that has taken only shared locks.
const sharingWaiters = `SELECT processlist_id FROM performance_schema.data_lock_waits
JOIN performance_schema.threads ON thread_id = requesting_thread_id`

func (m *mysql) findBlindSpot(ctx context.Context) {
	if m.isMariaDB {
		return
	}
	isOn, _ := m.session.value(ctx, "SELECT @@performance_schema")
	if _, err := m.session.column(ctx, sharingWaiters); err != nil || isOn != "1" {
		m.blindSpot = "MySQL shows a wait for a shared lock only with performance_schema on, and after GRANT SELECT ON performance_schema.* TO " +
			accountOf(ctx, *m.session)
	}
}

func (m *mysql) unseen() string { return m.blindSpot }

func (m *mysql) waits(ctx context.Context, sessions []int64) (map[int64]Wait, error) {
	waits := map[int64]Wait{}
	note := func(number string, wait Wait) {
		if id, _ := strconv.ParseInt(number, 10, 64); slices.Contains(sessions, id) {
			waits[id] = wait
		}
	}
	status, err := m.session.value(ctx, innoDBStatus)
	_, live, _ := strings.Cut(status, "\nLIST OF TRANSACTIONS FOR EACH SESSION:") // The last deadlock is above that.
	for _, waiter := range innoDBWaiter.FindAllStringSubmatch(live, -1) {
		note(waiter[1], Wait{})
	}
	if err != nil || len(waits) == len(sessions) {
		return waits, err
	}
	if !m.isMariaDB && m.blindSpot == "" {
		waiters, err := m.session.column(ctx, sharingWaiters)
		if err != nil {
			return nil, err
		}
		for _, waiter := range waiters {
			note(waiter, Wait{})
		}
	}
	const id, state = 0, 6
	processes, err := m.session.texts(ctx, "SHOW PROCESSLIST")
	for _, p := range processes {
		if p[state] == "User lock" || p[state] == "Waiting for table metadata lock" {
			note(p[id], Wait{Lags: true})
		}
	}
	return waits, err
}
