package wire

import "github.com/assay/assay/internal/proof"

// Where the hub serves its API and its git mirrors.
const (
	APIPrefix = "/api/v1"
	GitPrefix = "/git"
)

// SignInPath is where the dashboard trades the code of a sign-in link for a session.
const SignInPath = "/sign-in"

// ObjectsHeader lists, with spaces between, the commits that a git fetch wants,
// so that a hub whose mirror lacks one can restore it from the database first.
const ObjectsHeader = "Assay-Objects"

// Limits on what a hub accepts.
const (
	MaxPackBytes     = 256 << 20
	MaxUploadBytes   = 1 << 30
	MaxDocumentBytes = 64 << 20
	// DefaultRequestRate is how many requests a second each token may make.
	DefaultRequestRate = 1000
)

// Problem is an error, as RFC 9457 problem+json with Assay's reason.
type Problem struct {
	Title  string      `json:"title"`
	Status int         `json:"status"`
	Detail string      `json:"detail"`
	Code   proof.Code  `json:"code"`
	Class  proof.Class `json:"class" doc:"The CLI's exit code: 1 a negative verdict, 2 a bad request, 3 infrastructure."`
}

// Paging walks a list from its newest item.
type Paging struct {
	Cursor int64 `query:"cursor" minimum:"0" doc:"The previous page's next."`
	Limit  int   `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// Page is part of a list.
type Page[T any] struct {
	Items []T   `json:"items"`
	Next  int64 `json:"next,omitempty" doc:"Absent on the last page."`
}
