package text

import "reflect"

// MapStrings returns v with change applied to every string in it: in exported fields, slices, the
// values of maps, and behind pointers. What changes is copied, so v stays as it is. v must have no cycle.
func MapStrings[T any](v T, change func(string) string) T {
	if mapped, changed := mapStrings(reflect.ValueOf(v), change); changed {
		return mapped.Interface().(T)
	}
	return v
}

// mapStrings returns a changed copy of v, or false if nothing in it changes.
func mapStrings(v reflect.Value, change func(string) string) (result reflect.Value, changed bool) {
	// edit returns the result, which starts as a shallow copy of v.
	edit := func() reflect.Value {
		if !changed {
			result = shallowCopy(v)
			changed = true
		}
		return result
	}
	switch v.Kind() {
	case reflect.String:
		if s := change(v.String()); s != v.String() {
			edit().SetString(s)
		}
	case reflect.Pointer:
		if target, ok := mapStrings(v.Elem(), change); ok {
			edit().Elem().Set(target)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if !v.Field(i).CanInterface() {
				continue
			}
			if field, ok := mapStrings(v.Field(i), change); ok {
				edit().Field(i).Set(field)
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			break
		}
		for i := range v.Len() {
			if item, ok := mapStrings(v.Index(i), change); ok {
				edit().Index(i).Set(item)
			}
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if item, ok := mapStrings(value, change); ok {
				edit().SetMapIndex(key, item)
			}
		}
	}
	return result, changed
}

// shallowCopy returns a value that can be set one level deep without changing v.
func shallowCopy(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.Pointer:
		c.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		c.Set(reflect.AppendSlice(c, v))
	case reflect.Map:
		c.Set(reflect.MakeMap(v.Type()))
		for key, value := range v.Seq2() {
			c.SetMapIndex(key, value)
		}
	default:
		c.Set(v)
	}
	return c
}
