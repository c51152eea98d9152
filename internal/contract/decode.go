package contract

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agext/levenshtein"
	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/assay/assay/internal/proof"
)

// choices lists the values of each enumerated type.
var choices = map[reflect.Type][]string{
	reflect.TypeFor[Runner]():       names(Go, Pytest, Jest, Vitest, Files),
	reflect.TypeFor[proof.Phase]():  names(proof.PhaseLocal, proof.PhaseSanity, proof.PhasePublication, proof.PhaseRelease, proof.PhaseLifecycle),
	reflect.TypeFor[proof.Method](): names(proof.MethodMerge, proof.MethodSquash, proof.MethodRebase),
	reflect.TypeFor[proof.Scope]():  names(proof.ScopeAffected, proof.ScopeFull),
}

// refusedKeys explains keys that people expect and that would have no effect.
var refusedKeys = map[string]string{
	"<<": "YAML merge keys are not supported: alias each value, or set it at the top of the contract",
}

// reader decodes YAML by the json tags of the contract's types, and remembers
// where each value stood. A place is written like "gates[0].name". Only the
// first problem is kept.
type reader struct {
	nodes map[string]*yaml.Node
	bytes int
	err   error
}

// fail reports a problem with the value at a place, or with the nearest enclosing value that was written.
func (r *reader) fail(place, format string, args ...any) {
	written := place
	for !r.has(written) {
		written = written[:max(strings.LastIndexAny(written, ".["), 0)]
	}
	r.failAt(r.nodes[written], place, format, args...)
}

func (r *reader) failAt(node *yaml.Node, place, format string, args ...any) {
	if r.err != nil {
		return
	}
	if place != "" {
		place += ": "
	}
	r.err = invalid(node.Line, node.Column, "%s%s", place, fmt.Sprintf(format, args...))
}

func (r *reader) has(place string) bool { return r.nodes[place] != nil }

func item(place string, i int) string { return place + "[" + strconv.Itoa(i) + "]" }

func field(place, key string) string { return strings.TrimPrefix(place+"."+key, ".") }

// decode recurses along the types, not the input, so aliases cannot make it deep.
func (r *reader) decode(place string, node *yaml.Node, into reflect.Value) {
	r.nodes[place] = node
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if r.bytes += len(node.Value); len(r.nodes) > MaxValues || r.bytes > MaxBytes {
		r.fail(place, "with its aliases expanded, the contract exceeds %d values or %d MiB", MaxValues, MaxBytes>>20)
	}
	// YAML would drop the "!" of `run: ! grep x`, and so invert the gate.
	if node.Style&yaml.TaggedStyle != 0 || node.Tag == "!" {
		r.fail(place, "YAML tags are not allowed: a value that starts with ! needs quotes")
	}
	if r.err != nil {
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		r.decode(place, r.nodes[place], into.Elem())
	case reflect.Struct:
		r.decodeStruct(place, node, into)
	case reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		r.eachKey(place, node, func(key, value *yaml.Node) {
			if !isName(key.Value) {
				r.failAt(key, place, "%s", notAName(key.Value))
			}
			element := reflect.New(into.Type().Elem()).Elem()
			r.decode(field(place, key.Value), value, element)
			into.SetMapIndex(reflect.ValueOf(key.Value), element)
		})
	case reflect.Slice:
		r.decodeList(place, node, into)
	default:
		r.decodeScalar(place, node, into)
	}
}

func (r *reader) eachKey(place string, node *yaml.Node, visit func(key, value *yaml.Node)) {
	if node.Kind != yaml.MappingNode {
		r.fail(place, "expected `key: value` pairs, found %s", describe(node))
	}
	lines := map[string]int{}
	for i := 0; r.err == nil && i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind != yaml.ScalarNode {
			r.failAt(key, place, "a key must be plain text")
		} else if line, repeated := lines[key.Value]; repeated {
			r.failAt(key, place, "%.80q is already set on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		visit(key, node.Content[i+1])
	}
}

func (r *reader) decodeStruct(place string, node *yaml.Node, into reflect.Value) {
	var keys []string
	for f := range into.Type().Fields() {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	r.eachKey(place, node, func(key, value *yaml.Node) {
		if i := slices.Index(keys, key.Value); i >= 0 {
			r.decode(field(place, key.Value), value, into.Field(i))
		} else if why, refused := refusedKeys[key.Value]; refused {
			r.failAt(key, place, "%s", why)
		} else {
			r.failAt(key, place, "unknown key %.80q; %s", key.Value, suggest(key.Value, keys))
		}
	})
}

func (r *reader) decodeList(place string, node *yaml.Node, into reflect.Value) {
	if node.Kind != yaml.SequenceNode {
		r.fail(place, "expected a list, like [a, b], found %s", describe(node))
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i := 0; r.err == nil && i < len(node.Content); i++ {
		r.decode(item(place, i), node.Content[i], into.Index(i))
		if into.Type() == reflect.TypeFor[Globs]() {
			pattern := norm.NFC.String(into.Index(i).String())
			into.Index(i).SetString(pattern)
			r.check(item(place, i), CheckGlob(pattern))
		}
	}
}

// decodeScalar takes text as it was typed, so `run: true` and `GO: 1.20` mean what they say.
func (r *reader) decodeScalar(place string, node *yaml.Node, into reflect.Value) {
	expect := func(ok bool, what string) {
		if !ok || node.Kind != yaml.ScalarNode || node.ShortTag() == "!!null" {
			r.fail(place, "expected %s, found %s", what, describe(node))
		}
	}
	text := node.Value
	switch into.Interface().(type) {
	case time.Duration:
		duration, err := time.ParseDuration(text)
		expect(err == nil && duration > 0, "a duration like 90s or 10m")
		into.SetInt(int64(duration))
	case Size:
		size, err := humanize.ParseBytes(text)
		expect(err == nil && size > 0 && size <= math.MaxInt64 && sizePattern.MatchString(text), "a size like 512MiB or 4GiB")
		into.SetInt(int64(size))
	case int:
		number, err := strconv.ParseUint(text, 10, 31)
		expect(err == nil && node.Style == 0, "a whole number")
		into.SetInt(int64(number))
	case bool:
		expect(node.ShortTag() == "!!bool", "true or false")
		into.SetBool(strings.EqualFold(text, "true"))
	default:
		expect(node.Kind == yaml.ScalarNode, "text (in quotes, if it starts with [ or {)")
		if strings.ContainsRune(text, 0) {
			r.fail(place, "holds a NUL character")
		}
		if allowed := choices[into.Type()]; allowed != nil && !slices.Contains(allowed, text) {
			r.fail(place, "unknown value %.80q; %s", text, suggest(text, allowed))
		}
		into.SetString(text)
	}
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.ShortTag() == "!!null":
		return "no value"
	}
	return fmt.Sprintf("%.80q", node.Value)
}

// suggest names the known word that is a slip away from the typed one, or else all of them.
func suggest(typed string, known []string) string {
	typed = strings.ToLower(fmt.Sprintf("%.80s", typed))
	distance := func(word string) int { return levenshtein.Distance(typed, word, nil) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= min(2, len(nearest)-1) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "expected one of " + strings.Join(known, ", ")
}

func names[T ~string](values ...T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}
