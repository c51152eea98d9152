package scale

import (
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/assay/assay/hub/api"
	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/e2e/rig"
	"github.com/assay/assay/internal/git/gittest"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// front is a proxy that times each request under the hub's own name for its
// route, so whatever a command or a worker asks for gets a row.
type front struct {
	*httptest.Server
	t       testing.TB
	hub     *rig.Hub
	router  chi.Routes
	client  *client.Client
	browser *http.Client
}

func newFront(t testing.TB, hub *rig.Hub, timings *timings) *front {
	f := &front{t: t, hub: hub, router: api.New(nil, slog.Default()).(chi.Routes)}
	target, err := url.Parse(hub.URL)
	rig.Must(t, err)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, succeeded := time.Now(), false
		defer func() {
			if succeeded && !r.URL.Query().Has("wait") {
				timings.add(routeName(r.Method, f.router.Find(chi.NewRouteContext(), r.Method, r.URL.Path)), "", time.Since(began))
			}
		}()
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorLog = log.New(io.Discard, "", 0) // A client that leaves a stream is no error.
		proxy.ModifyResponse = func(response *http.Response) error {
			succeeded = response.StatusCode < http.StatusBadRequest
			return nil
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(f.Close)
	f.client, err = client.New(f.URL, hub.Token)
	rig.Must(t, err)
	jar, err := cookiejar.New(nil)
	rig.Must(t, err)
	f.browser = &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	f.request("POST", wire.SignInPath, "token="+hub.Token)
	return f
}

// routeName gives git, whose one route takes every method, one name.
func routeName(method, pattern string) string {
	if strings.HasPrefix(pattern, wire.GitPrefix) {
		method = "GET"
	}
	return method + " " + pattern
}

// routes lists what the hub's router serves.
func (f *front) routes() (routes []string) {
	rig.Must(f.t, chi.Walk(f.router, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routes = append(routes, routeName(method, pattern))
		return nil
	}))
	return slices.Compact(slices.Sorted(slices.Values(routes)))
}

// asHub is the hub as a worker should reach it.
func (f *front) asHub() *rig.Hub {
	through := *f.hub
	through.URL = f.URL
	return &through
}

// request is signed in and holds the token. It reads the whole answer, or a stream's opening.
func (f *front) request(method, path, body string, header ...string) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.URL+path, strings.NewReader(body))
	rig.Must(f.t, err)
	request.Header.Set("Authorization", "Bearer "+f.hub.Token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(path, wire.GitPrefix) {
		request.SetBasicAuth("assay", f.hub.Token)
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := f.browser.Do(request)
	rig.Must(f.t, err)
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return
	}
	if answer, err := io.ReadAll(response.Body); err != nil || response.StatusCode >= http.StatusBadRequest {
		f.t.Fatalf("%s %s: %s, %v: %.500s", method, path, response.Status, err, answer)
	}
}

// browse reads every route that can be read, so a new one is timed with no edit here.
func (w *world) browse(landed wire.ChangeDetail) {
	library := gittest.New(w.t)
	pinned := library.Save("Start", rig.Files{"code": "of a submodule"})
	w.once("repo submodule add", repoName, library.Dir)
	w.often("repo submodule list", repoName)
	stored := proof.DigestOf([]byte("large"))
	folder := path.Join(w.remote, "lfs", "objects", stored.Hex()[:2], stored.Hex()[2:4])
	rig.Must(w.t, errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(path.Join(folder, stored.Hex()), []byte("large"), 0o644)))

	evidence := landed.Jobs[len(landed.Jobs)-1].Evidence
	fill := strings.NewReplacer(
		"/r/{repo}/blobs/{digest}", "/r/"+repoName+"/blobs/"+evidence.Hex(), "/lfs/{digest}", "/lfs/"+string(stored)+"?size=5",
		"/search", "/search?q="+string(landed.Commit), "/*", "/info/refs?service=git-upload-pack",
		"{repo}", repoName, "{id}", landed.ID.String(), "{digest}", string(evidence), "{commit}", string(pinned), "{name}", "base.css",
	)
	for _, route := range w.front.routes() {
		// connectForge reads the forge, once there is one.
		if pattern, ok := strings.CutPrefix(route, "GET "); ok && !strings.HasSuffix(pattern, "/forge") {
			for range w.repeats {
				w.front.request("GET", fill.Replace(pattern), "")
			}
		}
	}
	w.once("repo submodule remove", repoName, library.Dir)
	w.front.request("POST", "/sign-out", "")
}
