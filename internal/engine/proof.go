package engine

import "github.com/sqlock/sqlock/internal/servererr"

// This file says which errors prove that nothing was committed. Any error that it does not know proves nothing.
//
// alive says whether the session outlived the error. That matters because an error that ends a session can follow a commit.
// On an engine with MasksLostCommits, it must also mean that the membership of the node's cluster has not changed.

// RefusedCommit reports whether an error of COMMIT proves that the transaction did not commit.
func (e *Engine) RefusedCommit(err error, alive bool) bool {
	server, fromServer := servererr.First(err)
	if !fromServer || e.Unrecognized() {
		return false
	}
	traits := traitsOf(server)
	if traits.Any(Conflict) && e.MasksLostCommits && !alive || e.doubts(traits) {
		return false
	}
	// Only on PostgreSQL does COMMIT run the transaction's own work, in deferred triggers and constraints.
	return traits.Any(Refusal|unread) || alive && !server.MySQL && traits.Any(ownWork)
}

// RefusedStatement is RefusedCommit for a statement that commits by itself.
func (e *Engine) RefusedStatement(err error, alive bool) bool {
	traits, _ := TraitsOf(err)
	switch {
	case traits.Any(unread):
		return true
	case e.MasksLostCommits && !alive || e.doubts(traits):
		return false
	}
	return traits.Any(Refusal) || alive && traits.Any(ownWork)
}

// unread has the traits of the errors which say that the server did not read what was last sent.
const unread = IdleTooLong | tooLarge

func (e *Engine) doubts(traits Traits) bool { return e.isOldGroup && traits.Any(failedCertification) }
