package wire

import "time"

// Access is a token's role. Each allows all that the ones before it do.
type Access string

// The roles of a token.
const (
	Read    Access = "read"
	Submit  Access = "submit"
	Operate Access = "operate"
	Admin   Access = "admin"
)

// Token describes a credential. The secret itself is stored only as a hash.
type Token struct {
	ID        int64      `json:"id"`
	Name      string     `json:"name" doc:"Who acts with it. Tokens of one name are one person."`
	Role      Access     `json:"role"`
	Repos     []string   `json:"repos,omitempty" doc:"Empty means every repository."`
	Worker    WorkerID   `json:"worker,omitempty"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
	RevokedAt *time.Time `json:"revoked_at,omitempty"`
}

// DefaultTokenLifetime is how long a token lasts unless its maker says otherwise.
const DefaultTokenLifetime = 90 * 24 * time.Hour

// NewToken asks for a credential.
type NewToken struct {
	Name    string   `json:"name" pattern:"^[A-Za-z0-9][A-Za-z0-9._@-]{0,99}$" patternDescription:"up to 100 letters, digits and ._@-"`
	Role    Access   `json:"role" enum:"read,submit,operate,admin"`
	Repos   []string `json:"repos,omitempty" maxItems:"1000"`
	Seconds int64    `json:"seconds,omitempty" minimum:"0" maximum:"315360000" doc:"Its lifetime; 90 days by default."`
}

// Secret is a credential, shown once.
type Secret struct {
	ID        int64     `json:"id,omitempty"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// HubInfo tells a caller who it is and how to reach the rest of the hub.
type HubInfo struct {
	Caller   Token  `json:"caller"`
	Protocol int    `json:"protocol"`
	NATS     string `json:"nats" doc:"Where workers connect."`
}
