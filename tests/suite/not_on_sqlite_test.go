package suite

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// notOnSQLite has the tests that run on all three servers and do not apply to SQLite, by the reason why.
// Those that need a proxy or an account say so themselves. What only SQLite does is tested in package sqlite.
var notOnSQLite = map[string][]string{
	"nobody else can write while a transaction is open": {
		"TestACallInATransactionDoesNotQueue",
		"TestACallbackThatWaitsForItsOwnRowIsOvertaken",
		"TestAGetInAnInnerDoThatFailsIsStillChecked",
		"TestALimitUnderALockHoldsForManyCallers",
		"TestANamedLocksHolderSeesWhatTheLastOneWrote",
		"TestAPutDoesNotBringBackARowThatWasDeletedAfterItsGet",
		"TestAQueuedCallSeesAWriteFromOutsideTheQueue",
		"TestAReadAfterAClaimSeesWhatTheRowsLastHolderWrote",
		"TestAReadUnderALockSeesWhatTheLastHolderWroteAfterAnyEarlierRead",
		"TestAStaleSnapshotIsRetriedInANewTransaction",
		"TestAValueStoredAfterAGetIsCheckedAgainstThatRead",
		"TestAVersionFromOutsideStopsTheRetries",
		"TestAnIncrementSurvivesAnotherWritersSave",
		"TestAskingAboutTriggersDoesNotFixTheCallersSnapshot",
		"TestCallersWhoVerifyEachOthersRowsAllCommit",
		"TestCallsOnARowTakeTurnsWithoutAConnectionOrARetry",
		"TestCallsOnDifferentRowsShareACommitOnlyUnderCombineTable",
		"TestLockingAbsentKeysAndInsertingThemEndsWithBoth",
		"TestModifyDoesNotWriteOverARowThatReplacedItsOwn",
		"TestModifyKeepsAChangeThatLeftTheVersionAlone",
		"TestModifyRefusesOnlyOnTheCurrentRow",
		"TestModifyWinsItsRetryEvenIfBeginHasRead",
		"TestModifyWritesOnlyWhatChanged",
		"TestOneMoreAttemptSettlesEveryRowThatOwnSQLHasLeftInDoubt",
		"TestTheObserverSeesEachAttemptAndTheTableThatWasStale",
		"TestVerifyGoesByTheVersionUnlessOthersIgnoreIt",
		"TestWithOneAttemptAChangeThatOwnSQLHidesIsNotOverwritten",
	},
	"a lease is renewed only between other writes, which package sqlite tests": {
		"TestARenewalGoesBeforeTheCallersThatFillItsPool",
		"TestATransactionThatIsOpenWhenTheNameChangesHandsDoesNotCommit",
		"TestRenewalNeitherWaitsForAFencedTransactionNorFailsIt",
	},
	"there are no deadlocks, and no conflicts between open transactions": {
		"TestABatchMakesNoDeadlockWithATransactionThatLocksAParentAndThenAnotherCallsRow",
		"TestAJoinedTransactionThatDeadlockedCannotCommit",
		"TestConflictsAreRetriedHoweverTheyAreWrapped",
		"TestWriteSkewIsRetriedUnderSerializable",
	},
	"a lock is on the whole file, and is waited for as the transaction begins": {
		"TestABatchThatNobodyWantsStopsWaitingForTheRow",
		"TestACallerThatWaitsForItsFirstLockReadsOnceAndSeesTheHoldersWrite",
		"TestACallerWhoTriesAgainForWhatIsHeldStallsNoSecondBatch",
		"TestAClaimGoesPastTheManyRowsOfAHeldParent",
		"TestACombinedCallThatWaitsForARowCanBeCancelledOrTimeOut",
		"TestADeadlineEndsTheWaitOnTheServerToo",
		"TestAFailedTryLeavesTheTransactionUsable",
		"TestAFurtherKeyHeedsTheLockOptionsAndTheCollation",
		"TestAHeldKeyOrUniqueValueDoesNotStopTheOtherCombinedCalls",
		"TestAHeldParentSlowsNoOtherCallThatInsertsInTurn",
		"TestAHeldRowDelaysOnlyTheCombinedCallsThatNameIt",
		"TestAHoldThatExpiresDuringTheWaitIsNotTakenForATriggersDoing",
		"TestALockErrorAmongTheRowsFailsTheTransaction",
		"TestALockTimeoutLeavesOneAuditRow",
		"TestANamedLockEndsWithItsTransaction",
		"TestARequestsHashIsPrunedNoEarlierThanItsKey",
		"TestARetryDoesNotWaitForAParentWhileItHoldsALaterOne",
		"TestAWriteThatWaitsAgainForItsKeyTakesNoTurnFromItsRow",
		"TestCallsThatShareNoRowWithAStalledCallGoOn",
		"TestCancellingAWriteOutsideATransactionEndsItsWait",
		"TestCancellingEndsAWaitByAnyRoute",
		"TestCancellingEndsAWaitInAJoinedTransaction",
		"TestCancellingOneStatementFailsTheAttempt",
		"TestCombinedCallsThatWaitSinglyLeaveTheirOtherRowsAlone",
		"TestContentionIsCountedOnceWithOrWithoutATable",
		"TestErrLockedNamesTheRowOfTheCall",
		"TestHeldParentsCostATransactionAtMostTwoAttempts",
		"TestHotRowsCountsCallsInQueuesBatchesAndTransactions",
		"TestLockHoldsTheRowUntilTheTransactionEnds",
		"TestLockManyLocksInKeyOrderHoweverLongTheList",
		"TestLockTimeoutBoundsHowLongACallThatWaitsForAUniqueValueKeepsASharedRow",
		"TestLockTimeoutLastsOnlyForItsOwnDo",
		"TestLocksOnAChildTakeTheRowsAboveItFirst",
		"TestOnRetriesOtherErrors",
		"TestOverlappingUseFailsTheAttempt",
		"TestSharedLocksAdmitEachOtherButNoWriter",
		"TestSkippingManyHeldRowsTakesAFixedNumberOfQueries",
		"TestStaleRowsAreLockedBeforeTheNextAttempt",
		"TestTwoOpenClaimsGetDifferentJobs",
	},
	"ALTER TABLE cannot change a column, a key or a constraint": {
		"TestABatchIsBoundedInBytes",
		"TestACombinedChildCannotHaveItsParentFromALaterCall",
		"TestACounterTakesJustTheDecimalsThatTheServerKeeps",
		"TestAFurtherKeyThatIsNotUniqueRefusesOnlyItsOwnCalls",
		"TestAJoinedWriteWhoseRowCannotBeReadCannotCommit",
		"TestAKeyFindsItsOwnRowAsSoonAsItsScaleHasGrown",
		"TestAKeyThatIsNotUniqueOnTheServerChangesNoRow",
		"TestAStatementThatWasPreparedForNarrowerColumnsIsNotUsedAgain",
		"TestCachedStatementsSurviveAMigration",
		"TestRepeatingAWriteThatTheServerRespellsSucceeds",
		"TestUnderRandomMigrationsEveryCallIsRightOrRefused",
		"TestUpdateKeepsColumnsThatAMigrationHasWidened",
	},
	"a batch is never merged": {
		"TestACombinedModifyReturnsTheTimeThatARunningClockStored",
		"TestATimeThatReplacesANullComesInTheSessionsZone",
		"TestPaymentsOnTheUsualTableAreMerged",
		"TestTheCheckOfAnotherTableKeepsNoCallFromBeingMerged",
		"TestTheSharedClockFailsNoWriteToAHistoryTable",
	},
	"a file has one schema, and no accounts": {
		"TestALeaseFencesTenantsAndNoOtherDatabase",
		"TestARunnerThatCanWriteTheLeasesDatabaseAndNotReadTheLeaseIsRefused",
		"TestARunnerThatStartsElsewhereAndCanReachTheLeasesDatabaseIsFenced",
		"TestATransactionThatSwitchesSchemaMeetsThatSchemasTriggers",
	},
	"there is no network, and no session on a server": {
		"TestACustomDialersClosedConnectionsAreForgottenWithNoChangeToDeadlines",
		"TestASelectThatMayWriteIsUnknownWhenItsReplyIsLost",
		"TestTheServersStatusShowsAnEndThatTheTextDoesNot",
	},
	"its scripts are in the servers' dialects, and package sqlite has its own": {
		"TestTheLexerAgreesWithTheServerOnWhatEndsATransaction",
	},
	"a view cannot be written to": {
		"TestATriggerBehindAViewIsNoticed",
	},
	"a column has no width of its own, and rounds no time": {
		"TestCountersStopAtTheEndsOfEveryWidth",
		"TestEveryEngineStoresTheSameDayAndTheSameRoundedTime",
		"TestTheEndOfARangeOfTimesIsNotRounded",
	},
}

func TestEachTestThatIsMarkedAsNotOnSQLiteExists(t *testing.T) {
	files, err := filepath.Glob("*_test.go")
	require.NoError(t, err)
	declared := map[string]bool{}
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range parsed.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				declared[function.Name.Name] = true
			}
		}
	}
	for _, names := range notOnSQLite {
		for _, name := range names {
			require.True(t, declared[name], name)
		}
	}
}
