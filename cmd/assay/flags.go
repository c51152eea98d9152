package main

import (
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/assay/assay/internal/proof"
)

// positive is a flag that counts from 1.
type positive int

func (n *positive) Type() string { return "int" }

func (n *positive) String() string { return strconv.Itoa(int(*n)) }

func (n *positive) Set(text string) error {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || value < 1 {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "must be a number from 1")
	}
	*n = positive(value)
	return nil
}

// byteSize is a flag such as 20GiB.
type byteSize int64

func (s *byteSize) Type() string { return "SIZE" }

func (s *byteSize) String() string { return humanize.IBytes(uint64(*s)) }

func (s *byteSize) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < 1<<20 || bytes > 1<<60 {
		return proof.Errorf(proof.Usage, proof.CodeBadUsage, "must be a size from 1MiB, such as 20GiB")
	}
	*s = byteSize(bytes)
	return nil
}
