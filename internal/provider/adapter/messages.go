package adapter

// NewMessages returns the model that cfg describes, without contacting it.
func NewMessages(cfg Config) *Chat { return NewChat(cfg) }
