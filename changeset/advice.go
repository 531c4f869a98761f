package changeset

import "strings"

// Advice ends what is wrong in a refusal, and begins what only its worker should read, such as how to repair it.
// It is part of the text, so it stays with it wherever that is stored or sent.
const Advice = "\nNote to the worker: "

// WithoutAdvice returns a refusal as anyone but its worker should read it.
func WithoutAdvice(refusal string) string {
	problem, _, _ := strings.Cut(refusal, Advice)
	return problem
}
