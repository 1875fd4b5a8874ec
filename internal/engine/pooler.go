package engine

import "context"

// ProcessIDSQL asks PostgreSQL for the id of the session.
const ProcessIDSQL = "SELECT pg_backend_pid()"

// MayShareSessions reports whether a pooler may stand between a driver and a PostgreSQL server. A pooler can imitate any setting,
// but has to announce a process id before it has chosen a session. announced is that id, or 0 if the driver does not show it.
//
// MySQL's protocol gives each prepared statement a number, which its poolers keep apart, so there the answer is false.
func (e *Engine) MayShareSessions(ctx context.Context, db Querier, announced int64) (bool, error) {
	if e.Name != postgresName {
		return false, nil
	}
	var actual int64
	err := scanRow(ctx, db, ProcessIDSQL, &actual)
	if Has(err, notAllowed) {
		return true, nil
	}
	return actual != announced, err
}
