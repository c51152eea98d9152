package proof

// Why a fleet's certificates, backups or uploads are refused.
const (
	CodeBadCertificate Code = "bad_certificate"
	CodeBackupFailed   Code = "backup_failed"
	CodeRestoreRefused Code = "restore_refused"
	CodeQuotaFull      Code = "quota_full"
)
