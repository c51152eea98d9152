package proof

import (
	"errors"
	"fmt"
	"strings"
)

// Code is the stable name of a refusal, a wait or a choice. Each stage lists
// its codes in a codes_*.go file.
type Code string

// Reason is a code with a sentence for people.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Reasonf formats a reason.
func Reasonf(code Code, format string, args ...any) Reason {
	return Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Some names the first few items for a reason's sentence, and counts the rest.
func Some[T any](items []T, most int) string {
	names := make([]string, min(len(items), most))
	for i := range names {
		names[i] = fmt.Sprint(items[i])
	}
	if more := len(items) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// Class says whose move it is after an error. Its value is the CLI's exit code.
type Class int

// The classes of error.
const (
	// Negative is a verdict against the change.
	Negative Class = 1
	// Usage is a bad request, credential or contract.
	Usage Class = 2
	// Infrastructure is a fault that blames no change and may be retried.
	Infrastructure Class = 3
)

// Error is a reason that stops an operation.
type Error struct {
	Reason
	Class Class
	cause error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// Errorf formats an error; %w keeps the cause.
func Errorf(class Class, code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Reason: Reason{Code: code, Message: cause.Error()}, Class: class, cause: cause}
}

// Explain gives any error a class and a code. One that has none is an
// infrastructure fault, so an unforeseen error never blames a change.
func Explain(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Reason: Reason{Code: known.Code, Message: err.Error()}, Class: known.Class, cause: known.cause}
	}
	return Errorf(Infrastructure, CodeInternal, "%w", err)
}

// HasCode reports whether err carries code.
func HasCode(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}

// Codes that every stage shares.
const (
	CodeInternal        Code = "internal_error"
	CodeBadUsage        Code = "bad_usage"
	CodeTooLarge        Code = "too_large"
	CodeContractMissing Code = "contract_missing"
	CodeContractInvalid Code = "contract_invalid"
)
