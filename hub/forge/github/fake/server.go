// Package fake is a GitHub for tests, written from the REST API's documentation
// and sharing no type with the SDK. It serves one repository, acme/shop, on
// loopback, with real git behind it. It stays out of the shipped binary.
package fake

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// The accounts. Token belongs to Bot, and the App acts as AppLogin.
const (
	Bot      = "assay-bot"
	Token    = "ghp_fake0personal0token"
	AppID    = "Iv1.fake"
	AppLogin = "assay[bot]"
	// Writer and Reviewer may write; Stranger may only read.
	Writer   = "writer"
	Reviewer = "reviewer"
	Stranger = "stranger"
)

const (
	apiRoot     = "/api/v3"
	maxPageSize = 100
)

var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Settings are what a test may change, through Set.
type Settings struct {
	// Classic is main's branch protection and Rules its rulesets' rules, as the API's JSON.
	Classic, Rules string
	// Bypass is the ruleset's current_user_can_bypass.
	Bypass string
	// Permissions are the App's, and TokenLifetime that of its tokens.
	Permissions   map[string]string
	TokenLifetime time.Duration
	// FineGrained makes Token one that has no scopes, and cannot read check runs.
	FineGrained bool
	// PageSize caps every page.
	PageSize int
	// Fault, if set, answers every API request.
	Fault http.HandlerFunc
	// Webhook receives deliveries signed with WebhookSecret.
	Webhook, WebhookSecret string
}

// Usage counts API requests.
type Usage struct {
	Requests, NotModified, TokensMinted int
	// Writes counts by pull request.
	Writes map[int]int
	// Limited counts those refused for exceeding a documented limit.
	Limited int
	// BusiestMinute is the most writes within any minute.
	BusiestMinute int
}

// Server is a running fake.
type Server struct {
	// URL is the repository's, and API the base of the REST API.
	URL, API string
	// Dir is the bare repository.
	Dir string

	t        testing.TB
	mu       sync.Mutex
	settings Settings
	usage    Usage
	tokens   map[string]time.Time
	// points and writes hold the time of each one spent.
	points, writes []time.Time
	charged        int
	content
}

// New starts a fake, and stops it with the test.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, Dir: t.TempDir(), tokens: map[string]time.Time{}, usage: Usage{Writes: map[int]int{}}, settings: Settings{
		Rules: "[]", Bypass: "always", TokenLifetime: time.Hour, PageSize: maxPageSize,
		Permissions: map[string]string{"contents": "write", "pull_requests": "write", "statuses": "write", "workflows": "write", "checks": "read", "administration": "read"},
	}}
	s.git("init", "--quiet", "--bare", "--initial-branch=main")
	mux := http.NewServeMux()
	mux.HandleFunc("/acme/shop.git/", s.serveGit)
	mux.Handle("/api/", s.meter(s.routes()))
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	s.URL, s.API = web.URL+"/acme/shop.git", web.URL+apiRoot
	return s
}

// AppKey is the App's private key, as GitHub hands it out.
func (s *Server) AppKey() string {
	key, err := appKey()
	if err != nil {
		s.t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

// Set changes the settings.
func (s *Server) Set(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

// Usage is the count so far.
func (s *Server) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	usage := s.usage
	usage.Writes = maps.Clone(usage.Writes)
	return usage
}

// RevokeTokens ends every token of the App.
func (s *Server) RevokeTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

// account is empty for a token that is wrong or has expired.
func (s *Server) account(token string) string {
	switch {
	case token == Token:
		return Bot
	case time.Now().Before(s.tokens[token]):
		return AppLogin
	}
	return ""
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// isApp checks a JWT: RS256, issued by the App, and good for ten minutes at most.
func isApp(r *http.Request) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) {
		key, err := appKey()
		return &key.PublicKey, err
	}, jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(AppID), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	return err == nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
}

func within(times []time.Time, span time.Duration) (n int) {
	for _, t := range times {
		if time.Since(t) < span {
			n++
		}
	}
	return n
}

// exceeds spends a request's points, and applies the documented limits.
func (s *Server) exceeds(r *http.Request) bool {
	cost := 1
	if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/repos/") {
		cost, s.writes = 5, append(s.writes, time.Now())
		s.usage.BusiestMinute = max(s.usage.BusiestMinute, within(s.writes, time.Minute))
	}
	for range cost {
		s.points = append(s.points, time.Now())
	}
	return s.charged >= 5000 || within(s.points, time.Minute) > 900 || cost > 1 && (within(s.writes, time.Minute) > 80 || within(s.writes, time.Hour) > 500)
}

// meter is what every endpoint shares: authentication, limits and conditional requests.
func (s *Server) meter(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.usage.Requests++
		forApp := strings.HasSuffix(r.URL.Path, "/installation") || strings.HasPrefix(r.URL.Path, apiRoot+"/app/")
		switch {
		case s.settings.Fault != nil:
			s.settings.Fault(w, r)
		case forApp && !isApp(r), !forApp && s.account(bearer(r)) == "":
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case s.exceeds(r):
			s.usage.Limited++
			w.Header().Set("Retry-After", "60")
			refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit.")
		default:
			s.answer(w, r, next)
		}
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, next http.Handler) {
	recorded := httptest.NewRecorder()
	next.ServeHTTP(recorded, r)
	maps.Copy(w.Header(), recorded.Header())
	if bearer(r) == Token && !s.settings.FineGrained {
		w.Header().Set("X-OAuth-Scopes", "repo, workflow")
	}
	if r.Method == http.MethodGet && recorded.Code == http.StatusOK {
		tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(recorded.Body.Bytes()))
		// Nothing promises that a tag covers the links, so it does only where a test has shrunk the pages.
		if s.settings.PageSize < maxPageSize && w.Header().Get("Link") != "" {
			tag = strings.Replace(tag, `"`, `"more-`, 1)
		}
		w.Header().Set("ETag", tag)
		w.Header().Set("Cache-Control", "private, max-age=60, s-maxage=60")
		if r.Header.Get("If-None-Match") == tag {
			s.usage.NotModified++
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	s.charged++
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(5000-s.charged))
	w.WriteHeader(recorded.Code)
	_, _ = recorded.Body.WriteTo(w) // The client has gone.
}

func reply[T any](w http.ResponseWriter, status int, value T) {
	var body bytes.Buffer
	if err := json.NewEncoder(&body).Encode(value); err != nil {
		panic(err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The client has gone.
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"message": message})
}

// page cuts a list as the request asks, and links to the next page.
func page[T any](s *Server, w http.ResponseWriter, r *http.Request, items []T) []T {
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	number, _ := strconv.Atoi(query.Get("page"))
	size, number = min(cmp.Or(size, 30), s.settings.PageSize), max(number, 1)
	if number*size < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	return append([]T{}, items[min(len(items), (number-1)*size):min(len(items), number*size)]...)
}
