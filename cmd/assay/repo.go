package main

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/client"
	"github.com/assay/assay/internal/git"
	"github.com/assay/assay/internal/proof"
	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

func repoCommand(out *output) *cobra.Command {
	cmd := &cobra.Command{Use: "repo", Short: "Register and list repositories"}
	var branch string
	add := &cobra.Command{
		Use: "add [NAME [URL]]", Short: "Register a branch of this clone's origin, or of any git remote or local path", Args: cobra.MaximumNArgs(2),
		RunE: withHub(func(ctx context.Context, hub *client.Client, args []string) error {
			request, err := repoMeant(ctx, args)
			if err != nil {
				return err
			}
			request.Branch = branch
			repo, err := hub.AddRepo(ctx, request)
			if err != nil {
				return err
			}
			return out.print(repo, func(p *report.Printer) {
				branch := cmp.Or(branch, repo.Branches[0].Name)
				p.Line("Assay lands changes on %s of %s, as %s.", report.Bold(branch), repo.URL, report.Bold(repo.Name))
				p.Next("commit a change in a clone, and run `assay submit --wait`. If %s has no contract yet, start with `assay init`.", branch)
			})
		}),
	}
	add.Flags().StringVar(&branch, "branch", "", "the `BRANCH` that changes land on (default: main, or else the remote's default)")
	cmd.AddCommand(add, submoduleCommand(out), &cobra.Command{
		Use: "list", Short: "List the repositories that your token can see", Args: cobra.NoArgs,
		RunE: withHub(func(ctx context.Context, hub *client.Client, _ []string) error {
			repos, err := hub.Repos(ctx)
			if err != nil {
				return err
			}
			return printList(out, repos, "There is no repository yet: `assay repo add` registers a clone's origin.", []string{"NAME", "BRANCHES", "URL"}, func(r wire.Repo) []string {
				var names []string
				for _, b := range r.Branches {
					names = append(names, b.Name)
				}
				return []string{r.Name, strings.Join(names, ", "), r.URL}
			})
		}),
	})
	return cmd
}

var notInRepoName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// repoMeant takes from the clone's origin what the arguments leave out.
func repoMeant(ctx context.Context, args []string) (repo wire.NewRepo, err error) {
	if len(args) == 2 {
		repo.Name = args[0]
		repo.URL, err = remoteForHub(args[1])
		return repo, err
	}
	if len(args) == 1 && strings.ContainsAny(args[0], "/:") {
		return repo, proof.Errorf(proof.Usage, proof.CodeBadUsage, "a URL comes after a name: `assay repo add NAME URL`")
	}
	clone, err := git.Open(ctx, ".")
	if err == nil {
		repo.URL, err = clone.Run(ctx, "remote", "get-url", "origin")
	}
	if err != nil {
		return repo, proof.Errorf(proof.Usage, proof.CodeBadUsage, "this folder is in no clone that has a remote named origin: say which remote with `assay repo add NAME URL`")
	}
	if !filepath.IsAbs(repo.URL) && !strings.Contains(repo.URL, ":") {
		repo.URL = filepath.Join(clone.Dir, repo.URL)
	}
	repo.Name = strings.TrimLeft(notInRepoName.ReplaceAllString(path.Base(client.Canonical(repo.URL)), "-"), "._-")
	repo.Name = cmp.Or(append(args, repo.Name, "repository")...)
	return repo, nil
}

// remoteForHub makes a path absolute, as the hub has another working folder.
// Like git, it takes what exists here, or has no colon, for a path.
func remoteForHub(remote string) (string, error) {
	if _, missing := os.Stat(remote); missing == nil || remote != "" && !strings.Contains(remote, ":") {
		return filepath.Abs(remote)
	}
	return remote, nil
}
