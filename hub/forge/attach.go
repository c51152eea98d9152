package forge

import (
	"cmp"
	"context"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/assay/assay/hub"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/wire"
)

// Opener makes a connection's Forge. It does no I/O.
type Opener func(hub.Connection) (Forge, error)

// mostForges is how many connections keep their tokens and caches at once.
const mostForges = 4096

type service struct {
	hub     *hub.Hub
	openers map[wire.ForgeKind]Opener

	mu     sync.Mutex
	forges *lru.Cache[proof.Digest, Forge]
}

// Attach lets a hub's repositories be connected to forges.
func Attach(h *hub.Hub, openers map[wire.ForgeKind]Opener) {
	forges, _ := lru.New[proof.Digest, Forge](mostForges) // It refuses only a size below 1.
	s := &service{hub: h, openers: openers, forges: forges}
	h.UseForges(hub.Forges{Inspect: s.inspect, Password: s.password, LastLook: s.lastLook, Approvals: s.approvals, Follow: s.follow})
}

func (s *service) open(c hub.Connection) (Forge, error) {
	key := proof.DigestParts(string(c.Kind), c.URL, c.API, string(proof.Encode(c.Credential)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.forges.Get(key); ok {
		return known, nil
	}
	if err := s.check(c); err != nil {
		return nil, err
	}
	forge, err := s.openers[c.Kind](c)
	if err == nil {
		s.forges.Add(key, forge)
	}
	return forge, err
}

func (s *service) check(c hub.Connection) error {
	if s.openers[c.Kind] == nil {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "%q is not a forge that Assay knows", c.Kind)
	}
	if strings.ContainsFunc(c.Credential.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "the forge's token holds a space or another character that no token has")
	}
	for _, address := range []string{c.URL, cmp.Or(c.API, c.URL)} {
		parsed, err := parseWebURL(address)
		if err == nil && parsed.Scheme == "http" {
			err = wire.CheckCleartext(parsed.Host)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *service) inspect(ctx context.Context, c hub.Connection) ([]wire.Finding, error) {
	forge, err := s.open(c)
	if err != nil {
		return nil, err
	}
	return forge.Inspect(ctx, c.Branches[0])
}

func (s *service) password(ctx context.Context, c hub.Connection) (string, error) {
	forge, err := s.open(c)
	if err != nil {
		return "", err
	}
	return forge.Password(ctx)
}

func (s *service) approvals(ctx context.Context, c hub.Connection, branch string) (int, error) {
	forge, err := s.open(c)
	if err != nil {
		return 0, err
	}
	return forge.Approvals(ctx, branch)
}
