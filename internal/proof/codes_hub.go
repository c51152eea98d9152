package proof

// Why the hub refuses a request.
const (
	CodeHubUnreachable  Code = "hub_unreachable"
	CodeUnauthenticated Code = "unauthenticated"
	CodeForbidden       Code = "forbidden"
	CodeNotFound        Code = "not_found"
	CodeUnknownRepo     Code = "unknown_repository"
	CodeUnknownChange   Code = "unknown_change"
	CodeRepoExists      Code = "repository_exists"
	CodeWrongState      Code = "wrong_state"
	CodeTooLate         Code = "too_late"
	CodeOwnApproval     Code = "own_approval"
	CodeQueueFull       Code = "queue_full"
	CodeJoinRefused     Code = "join_refused"
	CodeVersionMismatch Code = "version_mismatch"
	CodeCleartext       Code = "cleartext_credential"
)

// Where a change stands, or why it ended.
const (
	CodeReceived         Code = "received"
	CodeSanityRunning    Code = "sanity_running"
	CodeCheckingBase     Code = "checking_base"
	CodeNoWorker         Code = "no_worker"
	CodeApprovalRequired Code = "approval_required"
	CodeAwaitingBranch   Code = "awaiting_branch"
	CodeAwaitingFinalize Code = "awaiting_finalize"
	CodeMainIsBroken     Code = "main_is_broken"
	CodeApproved         Code = "approved"
	CodeBaseFailsToo     Code = "base_fails_too"
	CodeVerdictReused    Code = "verdict_reused"
	CodePushing          Code = "pushing"
	CodeLanded           Code = "landed"
	CodeCancelled        Code = "cancelled"
	CodeReplaced         Code = "replaced"
	CodeBranchMoved      Code = "branch_moved"
	CodeEmptyChange      Code = "empty_change"
	CodeDependencyEnded  Code = "dependency_ended"
	CodeCommitLost       Code = "commit_lost"
	CodeKeyRevoked       Code = "key_revoked"
	CodeLeaseExpired     Code = "lease_expired"
	CodeWorkerStopped    Code = "worker_stopped"
)

// Why finalize stops.
const (
	CodeDirtyTree    Code = "dirty_tree"
	CodeNoTaskBranch Code = "no_task_branch"
	CodeHeadMoved    Code = "head_moved"
	CodeNotEnrolled  Code = "not_enrolled"
)

// Why a server does not start.
const (
	CodeAlreadyRunning      Code = "already_running"
	CodePostgresMissing     Code = "postgres_missing"
	CodePostgresVersion     Code = "postgres_version"
	CodeFormatTooNew        Code = "format_too_new"
	CodeDatabaseUnreachable Code = "database_unreachable"
	CodeDatabaseTooNew      Code = "database_too_new"
	CodeNATSUnreachable     Code = "nats_unreachable"
	CodeAddressInUse        Code = "address_unavailable"
)
