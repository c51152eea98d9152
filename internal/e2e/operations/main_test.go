// Package operations tests what an operator meets: the API, the dashboard in a
// real browser, and monitoring. It drives the built binary.
package operations

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/wire"
)

func TestMain(m *testing.M) { rig.Main(m) }

var project = rig.NewProject

// caller makes plain HTTP requests, with a token or with cookies, and follows no redirect.
type caller struct {
	hub    *rig.Hub
	token  string
	header http.Header
	http   *http.Client
}

func callerOf(hub *rig.Hub, token string) caller {
	jar, _ := cookiejar.New(nil) // It never fails.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return caller{hub, token, http.Header{}, &http.Client{Jar: jar, CheckRedirect: stay, Timeout: rig.Patience}}
}

// signedIn holds the cookie that a token's sign-in link gives, and no token.
func signedIn(t testing.TB, hub *rig.Hub, token string) caller {
	t.Helper()
	browser := callerOf(hub, "")
	browser.do(t, "GET "+strings.TrimPrefix(signInLink(t, hub, token), hub.URL), "").is(t, http.StatusSeeOther)
	return browser
}

func signInLink(t testing.TB, hub *rig.Hub, token string) string {
	t.Helper()
	c, err := client.New(hub.URL, token)
	rig.Must(t, err)
	link, err := c.SignInLink(t.Context(), "")
	rig.Must(t, err)
	return link.URL
}

type answer struct {
	route  string
	status int
	header http.Header
	body   string
}

// open sends a request, given as "METHOD /path". A body that is not JSON is a form.
func (c caller) open(t testing.TB, route, body string) *http.Response {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, c.hub.URL+path, strings.NewReader(body))
	rig.Must(t, err)
	request.Header = c.header.Clone()
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if strings.HasPrefix(body, "{") {
		request.Header.Set("Content-Type", "application/json")
	} else if body != "" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := c.http.Do(request)
	rig.Must(t, err)
	return response
}

// do reads the whole answer, unless it is a stream.
func (c caller) do(t testing.TB, route, body string) answer {
	t.Helper()
	response := c.open(t, route, body)
	defer response.Body.Close()
	a := answer{route: route, status: response.StatusCode, header: response.Header}
	if response.Header.Get("Content-Type") != "text/event-stream" {
		content, err := io.ReadAll(response.Body)
		rig.Must(t, err)
		a.body = string(content)
	}
	return a
}

// is requires a status, and each text in the body.
func (a answer) is(t testing.TB, status int, texts ...string) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("%s: want status %d, got %d: %s", a.route, status, a.status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			t.Fatalf("%s: want %q in %s", a.route, text, a.body)
		}
	}
	return a
}

// ends submits files, and follows the change to a state.
func ends(p *rig.Project, state wire.State, title string, files rig.Files) wire.ChangeDetail {
	return p.Reaches(p.Propose(title, files), state)
}
