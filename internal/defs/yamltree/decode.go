package yamltree

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

// maxErrors keeps the report on a wholly wrong file to one screen.
const maxErrors = 10

// Decode lays node over the struct that out points to: maps and structs merge, lists and
// scalars replace, and null changes nothing. It reports every fault that it finds, joined.
//
// A field's tags say how it is read:
//
//	yaml:"name"       its key; "name,short" also takes a scalar given in place of the whole struct
//	yaml:",origins"   a map[string]string that receives "file:line" for each key set below the struct
//	enum:"a|b"        the accepted values
//	min:"1" max:"9"   the bounds of a number
func Decode(file string, node *Node, out any) error {
	d := decoder{file: file}
	d.value(node, reflect.ValueOf(out).Elem(), "", "")
	return errors.Join(d.errs...)
}

type decoder struct {
	file    string
	errs    []error
	origins []originSink
}

// An originSink is a field tagged origins, in the struct at the path prefix.
type originSink struct {
	prefix string
	into   map[string]string
}

func (d *decoder) errorf(line int, format string, args ...any) {
	if len(d.errs) < maxErrors {
		d.errs = append(d.errs, &Error{File: d.file, Line: line, Message: fmt.Sprintf(format, args...)})
	}
}

func (d *decoder) recordOrigin(path string, line int) {
	for _, sink := range d.origins {
		key := strings.TrimPrefix(strings.TrimPrefix(path, sink.prefix), ".")
		sink.into[key] = fmt.Sprintf("%s:%d", d.file, line)
	}
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func (d *decoder) value(n *Node, v reflect.Value, path string, tag reflect.StructTag) {
	if v.Kind() == reflect.Interface {
		v.SetZero()
		if n.Kind != Null {
			v.Set(reflect.ValueOf(n.plain()))
		}
		return
	}
	if n.Kind == Null {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		d.value(n, v.Elem(), path, tag)
	case reflect.Struct:
		d.structure(n, v, path)
	case reflect.Map:
		d.mapping(n, v, path)
	case reflect.Slice:
		d.list(n, v, path, tag)
	default:
		if n.Kind != Scalar {
			d.errorf(n.Line, "%s must be %s, not a list or map", path, accepted(v.Type(), tag))
		} else if !setScalar(n.Text, v, tag) {
			d.errorf(n.Line, "%s must be %s, not %q", path, accepted(v.Type(), tag), text.Clip(n.Text, 60))
		}
	}
}

func (d *decoder) list(n *Node, v reflect.Value, path string, tag reflect.StructTag) {
	if n.Kind != List {
		d.errorf(n.Line, "%s must be a list, such as [a, b]", path)
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
	for i, item := range n.Items {
		if item.Kind == Null {
			d.errorf(n.Line, "%s has an empty entry; remove it", path)
		}
		d.recordOrigin(join(path, strconv.Itoa(i)), item.Line)
		d.value(item, v.Index(i), path, tag)
	}
}

// plain returns n as JSON would hold it.
func (n *Node) plain() any {
	switch n.Kind {
	case Null:
		return nil
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.plain()
		}
		return items
	case Map:
		fields := map[string]any{}
		for _, f := range n.Fields {
			fields[f.Key] = f.Value.plain()
		}
		return fields
	}
	switch lower := strings.ToLower(n.Text); {
	case n.quoted:
	case lower == "true" || lower == "false":
		return lower == "true"
	case n.Text != "" && strings.IndexByte("-0123456789", n.Text[0]) >= 0 && json.Valid([]byte(n.Text)):
		return json.Number(n.Text)
	}
	return n.Text
}

func (d *decoder) mapping(n *Node, v reflect.Value, path string) {
	if n.Kind != Map {
		d.errorf(n.Line, "%s must be a map, with a name: line for each entry", path)
		return
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, f := range n.Fields {
		key := reflect.ValueOf(f.Key)
		entry := reflect.New(v.Type().Elem()).Elem()
		if old := v.MapIndex(key); old.IsValid() {
			entry.Set(old)
		}
		d.recordOrigin(join(path, f.Key), f.Line)
		d.value(f.Value, entry, join(path, f.Key), "")
		v.SetMapIndex(key, entry)
	}
}

func (d *decoder) structure(n *Node, v reflect.Value, path string) {
	keys := Keys(v.Type())
	for field, value := range v.Fields() {
		if field.Tag.Get("yaml") == ",origins" {
			if value.IsNil() {
				value.Set(reflect.MakeMap(value.Type()))
			}
			d.origins = append(d.origins, originSink{prefix: path, into: value.Interface().(map[string]string)})
			defer func() { d.origins = d.origins[:len(d.origins)-1] }()
		}
	}
	names := make([]string, len(keys))
	fields := n.Fields
	for i, key := range keys {
		names[i] = key.Name
		if key.Short && n.Kind == Scalar {
			fields = []Field{{Key: key.Name, Line: n.Line, Value: n}}
		}
	}
	where := "the file"
	if path != "" {
		where = path
	}
	if n.Kind != Map && fields == nil {
		d.errorf(n.Line, "%s must be a map with keys among: %s", where, strings.Join(names, ", "))
	}
	for _, f := range fields {
		i := slices.Index(names, f.Key)
		if i < 0 {
			d.errorf(f.Line, "unknown key %q in %s; %s", text.Clip(f.Key, 60), where, text.Choices(f.Key, names))
			continue
		}
		if f.Value.Kind != Null {
			d.recordOrigin(join(path, f.Key), f.Line)
		}
		d.value(f.Value, v.FieldByIndex(keys[i].Index), join(path, f.Key), keys[i].Tag)
	}
}

// Key is a struct field that YAML can set.
type Key struct {
	reflect.StructField
	// Name is the key in YAML.
	Name string
	// Short says that a scalar in place of the whole struct sets this field.
	Short bool
}

// Keys lists the keys of a struct type in the order of its fields. Those of an embedded struct count as its own.
func Keys(t reflect.Type) []Key {
	var keys []Key
	for _, field := range reflect.VisibleFields(t) {
		name, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name != "" && name != "-" {
			keys = append(keys, Key{StructField: field, Name: name, Short: option == "short"})
		}
	}
	return keys
}

// ParseBool reads the spellings of true and false that people use.
func ParseBool(s string) (value, ok bool) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

var durationType = reflect.TypeFor[time.Duration]()

// setScalar sets v from s, and reports whether s is a value that the field accepts.
func setScalar(s string, v reflect.Value, tag reflect.StructTag) bool {
	switch {
	case v.Type() == durationType:
		d, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
		v.SetInt(int64(d))
		return err == nil && d >= 0
	case v.Kind() == reflect.Bool:
		b, ok := ParseBool(s)
		v.SetBool(b)
		return ok
	case v.CanInt():
		n, err := strconv.Atoi(strings.ReplaceAll(s, "_", ""))
		v.SetInt(int64(n))
		return err == nil && inRange(float64(n), tag)
	case v.CanFloat():
		f, err := strconv.ParseFloat(s, 64)
		v.SetFloat(f)
		return err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) && inRange(f, tag)
	default:
		v.SetString(s)
		enum, ok := tag.Lookup("enum")
		return !ok || slices.Contains(strings.Split(enum, "|"), s)
	}
}

func inRange(f float64, tag reflect.StructTag) bool {
	low, lowErr := strconv.ParseFloat(tag.Get("min"), 64)
	high, highErr := strconv.ParseFloat(tag.Get("max"), 64)
	return (lowErr != nil || f >= low) && (highErr != nil || f <= high)
}

// accepted says in words what a field takes.
func accepted(t reflect.Type, tag reflect.StructTag) string {
	if enum, ok := tag.Lookup("enum"); ok {
		return "one of " + strings.ReplaceAll(enum, "|", ", ")
	}
	what := "a whole number"
	switch {
	case t == durationType:
		return "a duration with a unit, such as 90s, 10m or 1h30m"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Float64:
		what = "a number"
	}
	low := tag.Get("min")
	high := tag.Get("max")
	switch {
	case high != "":
		return fmt.Sprintf("%s from %s to %s", what, low, high)
	case low != "":
		return fmt.Sprintf("%s of at least %s", what, low)
	}
	return what
}
