package adapter

// NewResponses returns the model that cfg describes, without contacting it.
func NewResponses(cfg Config) *Chat { return NewChat(cfg) }
