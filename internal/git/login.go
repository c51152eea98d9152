package git

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	neturl "net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Login returns the current password for a remote, or "" if it has none.
type Login func(ctx context.Context, url string) (password string, _ error)

// WithLogin returns the repository with a source of passwords that may expire.
// It is asked before each exchange with a remote.
func (r *Repo) WithLogin(login Login) *Repo {
	with := *r
	with.login = login
	return &with
}

// WithPatience returns the repository giving up on a remote that takes longer
// than this to list its refs, or that sends nothing over HTTP for three times as long.
func (r *Repo) WithPatience(patience time.Duration) *Repo {
	with := r.With("GIT_HTTP_LOW_SPEED_LIMIT=1", fmt.Sprintf("GIT_HTTP_LOW_SPEED_TIME=%.0f", 3*patience.Seconds()))
	with.patience = patience
	return with
}

// signIn returns the repository with the remote's password in its environment.
func (r *Repo) signIn(ctx context.Context, url string) (*Repo, error) {
	if r.login == nil {
		return r, nil
	}
	password, err := r.login(ctx, url)
	if err != nil {
		return nil, unreachable(url, err)
	}
	if password == "" {
		return r, nil
	}
	// GitHub wants this user name with an App's token. git would send the header on to wherever a redirect led.
	return r.WithConfig("http.extraHeader", basicAuth("x-access-token", password)).WithConfig("http.followRedirects", "false").WithConfig("credential.helper", ""), nil
}

// WithPassword returns the repository with a password and more headers for HTTP remotes.
func (r *Repo) WithPassword(password string, headers ...string) *Repo {
	for _, header := range append([]string{basicAuth("assay", password)}, headers...) {
		r = r.WithConfig("http.extraHeader", header)
	}
	return r
}

func basicAuth(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// exchange runs a command on these refs of a remote.
func (r *Repo) exchange(ctx context.Context, command []string, url string, refs ...string) (string, error) {
	helped, address := r.takePassword(url)
	out, err := helped.Run(ctx, slices.Concat(command, []string{"--", address}, refs)...)
	// If a remote checks the password before it redirects, git follows only with the password in the URL.
	if exit, ok := errors.AsType[*ExitError](err); ok && address != url && strings.Contains(exit.Stderr, "RPC failed; HTTP 30") {
		return r.Run(ctx, slices.Concat(command, []string{"--", url}, refs)...)
	}
	return out, err
}

// takePassword moves USER:PASSWORD out of an HTTP URL, since other users can read a command line. git gets
// them from a credential helper for that host alone, so unlike a header they follow no redirect elsewhere.
func (r *Repo) takePassword(url string) (_ *Repo, address string) {
	parsed, err := neturl.Parse(url)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return r, url
	}
	user := parsed.User.Username()
	password, set := parsed.User.Password()
	// git sends no helper's password without a user, and a user alone may be a name for the host's own helper.
	if user == "" || !set || strings.ContainsFunc(user+password, unicode.IsControl) {
		return r, url
	}
	address = Redact(url)
	r = r.With("ASSAY_GIT_LOGIN=username="+user+"\npassword="+password).WithConfig("credential.helper", "").
		WithConfig("credential."+parsed.Scheme+"://"+parsed.Host+".helper", `!f() { printf '%s\n' "$ASSAY_GIT_LOGIN"; }; f`)
	// The longest rule wins, so none of the host's now rewrites a URL that its password kept from matching.
	return r.WithConfig("url."+address+".insteadOf", address).WithConfig("url."+address+".pushInsteadOf", address), address
}

// ask runs a command that reads from a remote.
func (r *Repo) ask(ctx context.Context, command []string, url string, refs ...string) (string, error) {
	signedIn, err := r.signIn(ctx, url)
	if err != nil {
		return "", err
	}
	if r.patience > 0 && command[0] == "ls-remote" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.patience, fmt.Errorf("no answer in %s", r.patience))
		defer cancel()
		// Otherwise each poll of a remote that hangs would leave an ssh behind.
		signedIn = signedIn.With()
		signedIn.detached = true
	}
	out, err := signedIn.exchange(ctx, command, url, refs...)
	if err != nil {
		return "", unreachable(url, err)
	}
	return out, nil
}
