package yamltree

import (
	"reflect"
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
