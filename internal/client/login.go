package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/assay/assay/internal/proof"
)

// DefaultAddress is where `assay up` listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7420"

// Login is a hub and a token for it.
type Login struct {
	Hub   string `json:"hub"`
	Token string `json:"token"`
}

const loginVersion = 1

// savedLogin is a login's file. The first release wrote no version.
type savedLogin struct {
	Version int `json:"version"`
	Login
}

// StateDir is where Assay keeps what it must not lose, unless a flag says otherwise.
func StateDir() string {
	home, _ := os.UserHomeDir() // Without a home the folder is relative, and the error comes when it is used.
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "assay")
}

// DefaultDataDir is the data folder of `assay up` and `assay hub`.
func DefaultDataDir() string { return filepath.Join(StateDir(), "hub") }

// LoginPath is where `assay login` saves.
func LoginPath() string { return filepath.Join(StateDir(), "login.json") }

// LocalLoginPath is where a hub leaves a login for its own machine, in its data folder.
func LocalLoginPath(dataDir string) string { return filepath.Join(dataDir, "login.json") }

// Save writes a login that only its owner can read.
func (l Login) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, proof.Encode(savedLogin{loginVersion, l}), 0o600)
}

// LoadLogin reads a login. A missing file is an empty login.
func LoadLogin(path string) (Login, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Login{}, nil
	}
	var saved savedLogin
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	if err := proof.CheckFormat(path, saved.Version, loginVersion); err != nil {
		return Login{}, err
	}
	if err != nil {
		return Login{}, proof.Errorf(proof.Usage, proof.CodeBadUsage, "cannot read %s: %w", path, err)
	}
	return saved.Login, nil
}

// Discover finds the hub and a token: in ASSAY_HUB and ASSAY_TOKEN, the saved
// login, or the default data folder of a hub on this machine. A saved token is
// sent only to the hub that it was saved for.
func Discover() (*Client, error) {
	saved, savedErr := LoadLogin(LoginPath())
	local, localErr := LoadLogin(LocalLoginPath(DefaultDataDir()))
	if err := cmp.Or(savedErr, localErr); err != nil {
		return nil, err
	}
	c, err := New(cmp.Or(os.Getenv("ASSAY_HUB"), saved.Hub, local.Hub, DefaultAddress), os.Getenv("ASSAY_TOKEN"))
	if err != nil {
		return nil, err
	}
	for _, login := range []Login{saved, local} {
		if c.token == "" && login.Hub == c.URL() {
			c.token = login.Token
		}
	}
	return c, nil
}

// HasToken reports whether a token was found.
func (c *Client) HasToken() bool { return c.token != "" }
