package proof

// Why a git operation was refused.
const (
	CodeGitTooOld         Code = "git_too_old"
	CodeNotARepository    Code = "not_a_repository"
	CodeUnknownRevision   Code = "unknown_revision"
	CodeBadRemote         Code = "bad_remote"
	CodeRemoteUnreachable Code = "remote_unreachable"
	CodeBranchMissing     Code = "branch_missing"
	CodeBadPack           Code = "bad_pack"
)
