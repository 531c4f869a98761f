package changeset

// Edit is one file of a change, with its content.
type Edit struct {
	// Path is from the project's folder.
	Path string
	// Before and After are nil where the file does not exist. A link's content is its target.
	Before, After *Content
}

// Content is one version of a file.
type Content struct {
	Text string
	// Opaque says that the file is too large, or cannot be read.
	Opaque     bool
	Executable bool
}
