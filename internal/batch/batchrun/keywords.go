package batchrun

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

var typeNames = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// typeSlips are what programming languages call those types.
var typeSlips = map[string]string{
	"bool": "boolean", "int": "integer", "long": "integer", "float": "number", "double": "number",
	"str": "string", "text": "string", "list": "array", "dict": "object", "map": "object", "none": "null",
}

// newerKeywords are those that the validator ignores in draft 7.
var newerKeywords = []string{"prefixItems", "dependentRequired", "dependentSchemas"}

// A valueKind says what a keyword takes, in the words of an error.
type valueKind string

const (
	anything     valueKind = "any value"
	aSchema      valueKind = "a schema"
	schemaOrList valueKind = "a schema, or a list of them"
	schemaList   valueKind = "a list of one or more schemas"
	schemaMap    valueKind = "an object with a schema for each name"
	someTypes    valueKind = "the name of a type in quotes, or a list of them"
	nameList     valueKind = `a list of names, and stands beside "properties"`
	valueList    valueKind = "a list of one or more values"
	aNumber      valueKind = "a number"
	aString      valueKind = "a string"
	aBoolean     valueKind = "true or false"
)

// fits judges only the outside of a value. The schemas in it are checked in their turn.
func (k valueKind) fits(value gjson.Result) bool {
	isList := value.IsArray() && len(value.Array()) > 0
	switch k {
	case schemaList, valueList:
		return isList
	case schemaMap:
		return value.IsObject()
	case someTypes:
		return isList || value.Type == gjson.String
	case nameList:
		return value.IsArray() && !slices.ContainsFunc(value.Array(), func(name gjson.Result) bool { return name.Type != gjson.String })
	case aNumber:
		return value.Type == gjson.Number
	case aString:
		return value.Type == gjson.String
	case aBoolean:
		return value.IsBool()
	default:
		return true
	}
}

type keyword struct {
	takes valueKind
	// constrains says that it can make an answer fail.
	constrains bool
}

// keywords has those of JSON Schema, and the notes that well-known tools add to a schema.
var keywords = sync.OnceValue(func() map[string]keyword {
	all := map[string]keyword{}
	for k, names := range map[keyword]string{
		{aSchema, true}:      "additionalItems additionalProperties contains else if not propertyNames then unevaluatedItems unevaluatedProperties",
		{schemaOrList, true}: "items",
		{schemaList, true}:   "allOf anyOf oneOf prefixItems",
		{schemaMap, true}:    "dependencies dependentSchemas patternProperties properties",
		{someTypes, true}:    "type",
		{nameList, true}:     "required",
		{valueList, true}:    "enum",
		{aString, true}:      "$dynamicRef $ref pattern",
		{aBoolean, true}:     "uniqueItems",
		{anything, true}:     "const dependentRequired",
		{aNumber, true}: `exclusiveMaximum exclusiveMinimum maxContains maxItems maxLength maxProperties maximum
			minContains minItems minLength minProperties minimum multipleOf`,

		{aSchema, false}:   "contentSchema",
		{schemaMap, false}: "$defs definitions",
		{aString, false}:   "$anchor $comment $dynamicAnchor $id $schema contentEncoding contentMediaType description format title",
		{aBoolean, false}:  "deprecated nullable readOnly strict writeOnly",
		{anything, false}: `$vocabulary default discriminator enumDescriptions enumNames errorMessage example examples externalDocs
			id markdownDescription name propertyOrdering version`,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = k
		}
	}
	return all
})
