package main

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/report"
	"github.com/assay/assay/internal/wire"
)

// printList answers with items, as a table or under "items".
func printList[T any](out *output, items []T, empty string, header []string, row func(T) []string) error {
	return out.print(wire.Page[T]{Items: append([]T{}, items...)}, func(p *report.Printer) {
		if len(items) == 0 {
			p.Line("%s", empty)
			return
		}
		rows := [][]string{header}
		for _, item := range items {
			rows = append(rows, row(item))
		}
		p.Table("", rows)
	})
}

// printPage is printList for one page of a longer list.
func printPage[T any](out *output, page wire.Page[T], empty string, header []string, row func(T) []string) error {
	if out.json {
		return out.print(page, nil)
	}
	err := printList(out, page.Items, empty, header, row)
	if page.Next != 0 {
		out.progress.Next("--cursor %d lists older ones.", page.Next)
	}
	return err
}

func pagingFlags(cmd *cobra.Command, paging *wire.Paging) {
	paging.Limit = 20
	cmd.Flags().Var((*positive)(&paging.Limit), "limit", "how many to list, up to 1000")
	cmd.Flags().Int64Var(&paging.Cursor, "cursor", 0, "list those below this `ID`")
}

// brief is a text's first line, cut to fit a table.
func brief(text string, width int) string {
	line, _, _ := strings.Cut(text, "\n")
	return ansi.Truncate(report.Safe(line), width, "…")
}
