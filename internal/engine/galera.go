package engine

import (
	"context"
	"fmt"
)

// A Galera node that is cut off while it waits for its peers to confirm a commit cannot know what they did with it.
// It says so with 1180, unless a remote write has aborted the transaction meanwhile. Then it gives 1213, just as for a
// failed certification. If the statement commits by itself, the node runs it again, and gives whatever that leads to.
//
// A node stops waiting in that way only when its cluster's membership changes, and each membership has a number.

// AskMembership returns a text that names the node and the membership of its cluster, as far
// as the node has caught up with that. It is empty if the node is not in a cluster that can commit.
func AskMembership(ctx context.Context, db Querier) (string, error) {
	const query = `SHOW STATUS WHERE Variable_name IN
		('wsrep_cluster_status', 'wsrep_cluster_state_uuid', 'wsrep_cluster_conf_id', 'wsrep_gcomm_uuid')`
	status, err := readNamedValues(ctx, db, query)
	if err != nil || status["wsrep_cluster_status"] != "Primary" || status["wsrep_cluster_conf_id"] == "" {
		return "", unlessRefused(err)
	}
	return fmt.Sprint(status), nil
}

// AskLatestMembership is AskMembership once the node has heard from its peers, and has caught up. It
// ends any open transaction. After an error the session may have other settings, and must be closed.
func AskLatestMembership(ctx context.Context, db Querier) (membership string, err error) {
	var own int64
	if err := scanRow(ctx, db, "SELECT @@wsrep_sync_wait", &own); err != nil {
		return "", err
	}
	// With that setting, BEGIN waits for the cluster. It also keeps a proxy from passing the question to another node.
	if err := ExecAll(ctx, db, "ROLLBACK", "SET SESSION wsrep_sync_wait = 1", "BEGIN"); err != nil {
		return "", err
	}
	if membership, err = AskMembership(ctx, db); err != nil {
		return "", err
	}
	return membership, ExecAll(ctx, db, "ROLLBACK", fmt.Sprint("SET SESSION wsrep_sync_wait = ", own))
}

// ExecAll runs statements in order until one fails.
func ExecAll(ctx context.Context, db Querier, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
