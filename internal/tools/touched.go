package tools

// InstructionsFor returns what a call that names path would get from [Config.Touched].
func (s *Set) InstructionsFor(path string) string {
	v, err := newView(s)
	if err != nil {
		return ""
	}
	defer v.close()
	_, _ = v.inProject(path) // a path outside touches nothing
	return v.instructionsFor(v.touched)
}

// instructionsFor returns what [Config.Touched] has for the place at rel, and notes it for the call's result.
func (v *view) instructionsFor(rel string) string {
	if rel == "" || v.config.Touched == nil {
		return ""
	}
	found := v.config.Touched(rel)
	if found != "" {
		v.instructions = append(v.instructions, found)
	}
	return found
}
