package yamltree

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Encode returns maps, lists and scalars that [Decode] would read as v. It leaves out a struct's zero fields.
func Encode(v any) any { return encode(reflect.ValueOf(v)) }

func encode(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Pointer, reflect.Interface:
		return encode(v.Elem())
	case reflect.Struct:
		fields := map[string]any{}
		for _, key := range Keys(v.Type()) {
			if field := v.FieldByIndex(key.Index); !field.IsZero() {
				fields[key.Name] = encode(field)
			}
		}
		return fields
	case reflect.Map:
		entries := map[string]any{}
		for key, value := range v.Seq2() {
			entries[key.String()] = encode(value)
		}
		return entries
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = encode(v.Index(i))
		}
		return items
	}
	if d, ok := v.Interface().(time.Duration); ok {
		return d.String()
	}
	return v.Interface()
}

// Setting is one value of a struct, under its dotted key.
type Setting struct {
	Key   string
	Value any
}

// Flatten lists the values of a struct that [Decode] could have set, leaving out empty ones.
func Flatten(v any) []Setting { return flatten(reflect.ValueOf(v), "") }

func flatten(v reflect.Value, path string) []Setting {
	var settings []Setting
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		if v.Elem().Kind() != reflect.Struct {
			return []Setting{{Key: path, Value: v.Elem().Interface()}}
		}
		return flatten(v.Elem(), path)
	case reflect.Struct:
		for _, key := range Keys(v.Type()) {
			settings = append(settings, flatten(v.FieldByIndex(key.Index), join(path, key.Name))...)
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			settings = append(settings, flatten(v.MapIndex(key), join(path, key.String()))...)
		}
	default:
		value := v.Interface()
		if d, ok := value.(time.Duration); ok {
			value = d.String()
		}
		if !v.IsZero() {
			settings = append(settings, Setting{Key: path, Value: value})
		}
	}
	return settings
}
